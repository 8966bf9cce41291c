// Views of the caller's arrays, and an owning buffer.
#pragma once

#include <cstdint>
#include <memory>
#include <new>
#include <variant>
#include <vector>

#include "nembed/parallel.hpp"

namespace nembed {

// The number of a point. Counts of entries, which can pass 2^31, are an Index.
using Id = std::int32_t;

// Row-major and contiguous.
template <class T>
struct Matrix {
  T* data = nullptr;
  Index rows = 0;
  Index cols = 0;

  T* operator[](Index row) const { return data + row * cols; }
};

// Feature vectors. Bytes are read as they are, so that images never grow fourfold.
using Rows = std::variant<Matrix<const float>, Matrix<const std::uint8_t>>;

// Compressed sparse rows, as in SciPy.
struct SparseRows {
  Index rows;
  const Index* starts;
  const Id* columns;
  const float* values;
};

template <class T>
struct UninitializedAllocator {
  using value_type = T;
  static constexpr std::align_val_t cache_line{64};

  UninitializedAllocator() = default;
  template <class U>
  UninitializedAllocator(const UninitializedAllocator<U>&) {}

  T* allocate(std::size_t n) { return static_cast<T*>(::operator new(n * sizeof(T), cache_line)); }
  void deallocate(T* memory, std::size_t) { ::operator delete(memory, cache_line); }
  template <class U>
  void construct(U* place) {
    ::new (place) U;
  }
  bool operator==(const UninitializedAllocator&) const = default;
};

// A vector that starts on a cache line and leaves new elements unset unless given a value.
template <class T>
using Buffer = std::vector<T, UninitializedAllocator<T>>;

}  // namespace nembed
