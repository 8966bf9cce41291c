// Views of the caller's arrays, and an owning buffer.
#pragma once

#include <cstdint>
#include <memory>
#include <new>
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

// Compressed sparse rows, as in SciPy.
struct SparseRows {
  Index rows;
  const Index* starts;
  const Id* columns;
  const float* values;
};

// Memory on a cache line. An optimiser asks for the same large blocks at every step, and fresh
// pages cost more than the work done on them, so a thread can ask to keep the last few that it
// freed.
void* allocate_block(std::size_t bytes);
void free_block(void* memory, std::size_t bytes) noexcept;
void keep_spare_blocks(bool keep);

template <class T>
struct UninitializedAllocator {
  using value_type = T;

  UninitializedAllocator() = default;
  template <class U>
  UninitializedAllocator(const UninitializedAllocator<U>&) {}

  T* allocate(std::size_t n) { return static_cast<T*>(allocate_block(n * sizeof(T))); }
  void deallocate(T* memory, std::size_t n) { free_block(memory, n * sizeof(T)); }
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
