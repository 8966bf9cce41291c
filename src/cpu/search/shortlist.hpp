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

  bool is_empty() const { return count_ == 0; }

  // While empty, sets a first limit from the `count` vectors that are about to be offered. The k-th
  // least of the minima of disjoint groups is little above the k-th least of all.
  template <class VectorAt>
  NEMBED_INLINE void foresee(int count, const VectorAt& vector_at) {
    const int groups = k_ == 1 ? 1 : full_ / W;
    if (count <= groups) return;
    for (int group = 0; group < groups; ++group) {
      V least = vector_at(group);
      for (int i = group + groups; i < count; i += groups) least = lane_min(least, vector_at(i));
      store(scores_ + group * W, lane_max(least, V{}));
    }
    limit_ = std::min(limit_, bound(groups * W, k_ + k_ / 8).limit);
  }

  // Scores must not be negative; infinite ones are ignored.
  NEMBED_INLINE void offer(V scores, Ids ids) {
    count_ += keep_at_most(limit_, scores, ids, scores_ + count_, ids_ + count_);
    if (count_ >= full_) cut(k_ + k_ / 4);
  }

  // Writes k entries in rising order, padded with -1 at infinity.
  void finish(Id* ids, float* scores) {
    if (count_ > round_up(k_ + W / 2, W)) cut(int(round_up(k_ + W / 2, W)));
    if (count_ > most_to_rank) {
      sort();
      return write(ids_, scores_, ids, scores);
    }
    pad();
    Id sorted_ids[most_to_rank];
    float sorted_scores[most_to_rank];
    // An id that was offered twice leaves a gap.
    std::fill_n(sorted_ids, count_, -1);
    std::fill_n(sorted_scores, count_, INFINITY);
    for (int j = 0; j < count_; j += W) {
      // Scores are ordered as their bits are, so "greater, or equal with a higher id" is one
      // comparison.
      const Ids bits = load_as<Ids>(scores_ + j), numbers = load(ids_ + j);
      Ids ranks{};
      for (int i = 0; i < count_; ++i) {
        const Ids raised = numbers > ids_[i] ? bits + 1 : bits;
        ranks = raised > std::bit_cast<Id>(scores_[i]) ? ranks + 1 : ranks;
      }
      for (int i = 0, last = std::min(W, count_ - j); i < last; ++i) {
        sorted_ids[ranks[i]] = ids_[j + i];
        sorted_scores[ranks[i]] = scores_[j + i];
      }
    }
    write(sorted_ids, sorted_scores, ids, scores);
  }

 private:
  // Up to here, counting each entry's rank is faster than sorting, as it never branches.
  static constexpr int most_to_rank = 32 * W;

  struct Bound {
    float limit;
    int kept;
  };

  void pad() {
    store(scores_ + count_, splat<V>(INFINITY));
    store(ids_ + count_, Ids{});
  }

  void write(const Id* sorted_ids, const float* sorted_scores, Id* ids, float* scores) const {
    const int found = std::min(count_, k_);
    std::fill(std::copy_n(sorted_ids, found, ids), ids + k_, -1);
    std::fill(std::copy_n(sorted_scores, found, scores), scores + k_, INFINITY);
  }

  // A limit for at least k of the first `count` scores, and if possible for at most `most`.
  Bound bound(int count, int most) const {
    V least = splat<V>(largest), greatest{};
    int finite = 0;
    for (int j = 0; j < count; j += W) {
      const V scores = load(scores_ + j);
      least = lane_min(least, scores);
      greatest = lane_max(greatest, scores <= largest ? scores : V{});
      finite += count_at_most(largest, scores);
    }
    if (finite < k_) return {largest, finite};
    Bound low{least_lane(least), 0}, high{greatest_lane(greatest), finite};
    for (int step = 0; step < 16 && high.kept > most; ++step) {
      // By interpolation, but never so near an end that an outlier could stall it.
      const float share = (0.5f * float(k_ + most) - float(low.kept)) / float(high.kept - low.kept);
      const float held = k_ == 1 && step == 0 ? 0 : std::clamp(share, 0.2f, 0.8f);
      Bound middle{low.limit + (high.limit - low.limit) * held, 0};
      for (int j = 0; j < count; j += W)
        middle.kept += count_at_most(middle.limit, load(scores_ + j));
      (middle.kept < k_ ? low : high) = middle;
    }
    return high;
  }

  // Keeps between k and `most` entries.
  __attribute__((noinline)) void cut(int most) {
    pad();
    if (const auto [limit, kept] = bound(count_, most); kept <= most) return keep(limit);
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
