// Keeps the k nearest of a stream of points. The result does not depend on the stream's order.
#pragma once

#include <cmath>
#include <limits>

#include "nembed/distances.hpp"
#include "simd/vector.hpp"

namespace nembed {

NEMBED_INLINE std::uint64_t scrambled(std::uint64_t bits) {
  bits = (bits ^ bits >> 32) * 0x9E3779B97F4A7C15u;
  bits = (bits ^ bits >> 29) * 0x9E3779B97F4A7C15u;
  return bits ^ bits >> 32;
}

class Ranking {
 public:
  // The bits of a rank, which have its order, and a point.
  using Entry = std::pair<std::uint64_t, Id>;

  void start(Index k, std::uint64_t query_hash) {
    k_ = k;
    hash_ = query_hash;
    limit_ = INFINITY;
    heap_.clear();
  }

  // No distance above this can be among the k least.
  double limit() const { return limit_; }

  // Rounding makes ties of distances that differ only by the order of their sums.
  Entry entry(double distance, Id id) const {
    const double size = std::abs(distance);  // the bits of -0 would come last
    const auto bits = std::bit_cast<std::uint64_t>(size < 0x1p1000 ? size : 0x1p1000);
    return {((bits + ties / 2) & ~ties) | (scrambled(hash_ + id) & ties), id};
  }

  bool would_keep(Entry entry) const { return heap_.size() < k_ || entry <= heap_.front(); }

  NEMBED_INLINE bool offer(double distance, Id id) {
    return !(distance > limit_) && insert(entry(distance, id));
  }

  void finish(Ranked out, Index row) {
    std::sort(heap_.begin(), heap_.end());
    for (Index i = 0, k = out.ids.cols; i < k; ++i) {
      const bool found = i < Index(heap_.size());
      out.ids[row][i] = found ? heap_[i].second : -1;
      out.ranks[row * k + i] = found ? std::bit_cast<double>(heap_[i].first) : INFINITY;
    }
  }

 private:
  static constexpr std::uint64_t ties = (1 << tie_bits) - 1;

  bool insert(Entry entry) {
    if (!would_keep(entry)) return false;
    if (heap_.size() < k_) {
      heap_.push_back(entry);
      if (heap_.size() < k_) return true;
      std::make_heap(heap_.begin(), heap_.end());
    } else {
      std::size_t hole = 0;
      for (std::size_t child = 1; child < k_; hole = child, child = 2 * child + 1) {
        child += child + 1 < k_ && heap_[child].first < heap_[child + 1].first;
        if (heap_[child] < entry) break;
        heap_[hole] = heap_[child];
      }
      heap_[hole] = entry;
    }
    limit_ = std::bit_cast<double>(heap_.front().first | ties);
    return true;
  }

  std::size_t k_ = 0;
  std::uint64_t hash_ = 0;
  double limit_ = INFINITY;
  std::vector<Entry> heap_;  // with the farthest first, once it is full
};

}  // namespace nembed
