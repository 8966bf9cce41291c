// What the kernels that one thread has called have cost so far. Benchmarks read it.
#pragma once

#include <array>
#include <chrono>

#include "nembed/parallel.hpp"

namespace nembed {

struct Usage {
  static constexpr Index most_tasks = 64;

  // Of calls to parallel_for, by their number of tasks. The last entry also has those with more.
  std::array<double, most_tasks + 1> region_seconds{};
  Index regions = 0;
  // Large blocks that were asked of the C library, and whose pages may therefore be new.
  Index fresh_blocks = 0, fresh_bytes = 0;
};

Usage& usage();

// Adds its lifetime to the usage, unless it has only one task or lies within another region.
class RegionClock {
 public:
  explicit RegionClock(Index tasks);
  ~RegionClock();

 private:
  Index tasks_;  // 0 if it does not count
  std::chrono::steady_clock::time_point start_;
};

}  // namespace nembed
