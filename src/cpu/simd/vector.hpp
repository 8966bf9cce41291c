// Short vectors on the compiler's vector extensions. Each kernel is written once against these and
// built once for each instruction set.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>
#include <utility>

#include "nembed/matrix.hpp"

#if defined(__AVX2__)
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
#define NEMBED_VECTOR_BYTES 64
#elif defined(__AVX2__)
#define NEMBED_VECTOR_BYTES 32
#else
#define NEMBED_VECTOR_BYTES 16
#endif

#define NEMBED_INLINE inline __attribute__((always_inline))
// A sanitized build defines it empty, or it would take many minutes to compile.
#ifndef NEMBED_UNROLL
#define NEMBED_UNROLL _Pragma("GCC unroll 16")
#endif

namespace nembed {

template <class T>
constexpr int lanes = NEMBED_VECTOR_BYTES / sizeof(T);

template <class T, int N>
struct VectorOf {
  typedef T type __attribute__((vector_size(N * sizeof(T))));
};

template <class T, int N = lanes<T>>
using Vec = typename VectorOf<T, N>::type;

template <class V>
using Scalar = std::remove_cvref_t<decltype(std::declval<V>()[0])>;

template <class V>
constexpr int width_of = sizeof(V) / sizeof(Scalar<V>);

// What comparing two V gives: integers of the same size, -1 where true.
template <class V>
using MaskOf = decltype(V{} < V{});

constexpr Index round_up(Index size, Index multiple) {
  return chunk_count(size, multiple) * multiple;
}

template <class V, class T>
NEMBED_INLINE V load_as(const T* from) {
  V vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

template <class T>
NEMBED_INLINE Vec<T> load(const T* from) {
  return load_as<Vec<T>>(from);
}

// Typed, unlike memcpy, so the compiler knows that sizes and pointers survive the store.
template <class V>
NEMBED_INLINE void store(Scalar<V>* to, V vector) {
  typedef V Unaligned __attribute__((aligned(sizeof(Scalar<V>))));
  *reinterpret_cast<Unaligned*>(to) = vector;
}

// The vector of lane(0), lane(1), ...
template <class V, class Lane>
NEMBED_INLINE V generate(const Lane& lane) {
  return [&]<int... I>(std::integer_sequence<int, I...>) {
    return V{static_cast<Scalar<V>>(lane(I))...};
  }(std::make_integer_sequence<int, width_of<V>>{});
}

NEMBED_INLINE void prefetch(std::span<const std::byte> memory) {
  for (std::size_t at = 0; at < memory.size(); at += 64) __builtin_prefetch(&memory[at], 0, 2);
}

NEMBED_INLINE void prefetch(SparseRows graph, Index row) {
  const Index first = graph.starts[row], count = graph.starts[row + 1] - first;
  prefetch(std::as_bytes(std::span(graph.columns + first, count)));
  prefetch(std::as_bytes(std::span(graph.values + first, count)));
}

template <class V>
NEMBED_INLINE V splat(Scalar<V> value) {
  return value - V{};
}

template <class V>
NEMBED_INLINE V lane_numbers() {
  return generate<V>([](int lane) { return lane; });
}

template <class V>
NEMBED_INLINE V lane_min(V a, V b) {
  return a < b ? a : b;
}

template <class V>
NEMBED_INLINE V lane_max(V a, V b) {
  return a > b ? a : b;
}

// Lanes First, First + Step, ... of a followed by b.
template <int Count, int First, int Step, class V>
NEMBED_INLINE auto pick_lanes(V a, V b) {
  return [&]<int... I>(std::integer_sequence<int, I...>) {
    return __builtin_shufflevector(a, b, (First + I * Step)...);
  }(std::make_integer_sequence<int, Count>{});
}

template <class V, class Operation>
NEMBED_INLINE Scalar<V> fold_lanes(V vector, Operation operation) {
  if constexpr (constexpr int half = width_of<V> / 2; half == 1) {
    return operation(vector[0], vector[1]);
  } else {
    return fold_lanes(operation(pick_lanes<half, 0, 1>(vector, vector),
                                pick_lanes<half, half, 1>(vector, vector)),
                      operation);
  }
}

template <class V>
NEMBED_INLINE Scalar<V> lane_sum(V vector) {
  return fold_lanes(vector, [](auto a, auto b) { return a + b; });
}

template <class V>
NEMBED_INLINE Scalar<V> least_lane(V vector) {
  return fold_lanes(vector, [](auto a, auto b) { return lane_min(a, b); });
}

template <class V>
NEMBED_INLINE Scalar<V> greatest_lane(V vector) {
  return fold_lanes(vector, [](auto a, auto b) { return lane_max(a, b); });
}

}  // namespace nembed
