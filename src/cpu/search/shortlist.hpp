// Keeps the k least of a stream of scores. Whatever the order of the stream, the result is the
// same: ties go to the lower id.
#pragma once

#include <cmath>

#include "simd/masks.hpp"

namespace nembed {

class Shortlist {
  using V = Vec<float>;
  using Ids = Vec<Id>;
  static constexpr int W = lanes<float>;
  static constexpr float largest = std::numeric_limits<float>::max();

 public:
  // Entries that a shortlist of k needs in each of its arrays. More room means fewer cuts, and a
  // limit that tightens later.
  static constexpr Index room(Index k) { return round_up(2 * k + 2 * W, W) + 2 * W; }

  Shortlist(Index k, float* scores, Id* ids)
      : k_(int(k)), full_(int(room(k) - 2 * W)), scores_(scores), ids_(ids) {}

  // No score above this can be among the k least.
  float limit() const { return limit_; }

  // Scores must not be negative; infinite ones are ignored.
  NEMBED_INLINE void offer(V scores, Ids ids) {
    count_ += keep_at_most(limit_, scores, ids, scores_ + count_, ids_ + count_);
    if (count_ >= full_) cut(k_ + k_ / 4);
  }

  // Tightens the limit, if it is worth the cost.
  void tighten() {
    if (count_ > k_ + k_ / 2) cut(k_ + k_ / 8);
  }

  // Writes k entries in rising order, padded with -1 at infinity.
  void finish(Id* ids, float* scores) {
    if (count_ > k_ + W) cut(k_ + W / 2);
    std::fill_n(ids, k_, -1);
    std::fill_n(scores, k_, INFINITY);
    if (count_ > most_to_rank) {
      sort();
      std::copy_n(ids_, std::min(count_, k_), ids);
      std::copy_n(scores_, std::min(count_, k_), scores);
      return;
    }
    pad();
    for (int i = 0; i < count_; ++i) {
      // Scores are ordered as their bits are, so "less, or equal with a lower id" is one
      // comparison.
      const Ids bits = splat<Ids>(std::bit_cast<Id>(scores_[i])), above = bits + 1;
      Ids before{};
      for (int j = 0; j < count_; j += W) {
        before -= load_as<Ids>(scores_ + j) < (load(ids_ + j) < ids_[i] ? above : bits);
      }
      if (const int rank = lane_sum(before); rank < k_) {
        ids[rank] = ids_[i];
        scores[rank] = scores_[i];
      }
    }
  }

 private:
  // Up to here, counting each entry's rank is faster than sorting, as it never branches.
  static constexpr int most_to_rank = 32 * W;

  void pad() {
    store(scores_ + count_, splat<V>(INFINITY));
    store(ids_ + count_, Ids{});
  }

  int count_at_most(float limit) const {
    Ids count{};
    for (int j = 0; j < count_; j += W) count -= load(scores_ + j) <= limit;
    return lane_sum(count);
  }

  // Keeps between k and `most` entries, by bisection on the limit.
  void cut(int most) {
    pad();
    V least = splat<V>(largest), greatest{};
    for (int j = 0; j < count_; j += W) {
      const V scores = load(scores_ + j);
      least = lane_min(least, scores);
      greatest = lane_max(greatest, scores <= largest ? scores : V{});
    }
    float low = least_lane(least), high = greatest_lane(greatest);
    for (int step = 0; step < 16; ++step) {
      const float middle = low + (high - low) / 2;
      const int kept = count_at_most(middle);
      if (kept >= k_ && kept <= most) return keep(middle);
      (kept < k_ ? low : high) = middle;
    }
    sort();  // ties, or scores of very different sizes
    count_ = k_;
    limit_ = scores_[k_ - 1];
  }

  void keep(float limit) {
    int kept = 0;
    for (int j = 0; j < count_; j += W) {
      kept += keep_at_most(limit, load(scores_ + j), load(ids_ + j), scores_ + kept, ids_ + kept);
    }
    count_ = kept;
    limit_ = limit;
  }

  void sort() {
    std::vector<std::pair<float, Id>> entries(count_);
    for (int i = 0; i < count_; ++i) entries[i] = {scores_[i], ids_[i]};
    std::sort(entries.begin(), entries.end());
    for (int i = 0; i < count_; ++i) std::tie(scores_[i], ids_[i]) = entries[i];
  }

  float limit_ = largest;
  int count_ = 0, k_, full_;
  float* scores_;
  Id* ids_;
};

}  // namespace nembed
