// A meter holds one query, and measures its distance to any point. There is one for each form of
// points, and each thread needs its own.
#pragma once

#include "search/terms.hpp"

namespace nembed {

template <class Term, class Real>
class DenseMeter {
  using V = Vec<Real>;
  static constexpr int W = lanes<Real>;

 public:
  DenseMeter(Term term, const Rows& queries, const Rows& points)
      : term_(term),
        queries_(queries),
        points_(points),
        query_(round_up(points.cols, 2 * W), 0),
        point_(query_) {}

  void ask(Id query) { queries_.read(query, query_.data()); }
  void expect(Id point) const {
    const auto memory = points_.memory_of(point);
    prefetch(memory.first(std::min<std::size_t>(memory.size(), 1024)));
  }

  double to(Id point) {
    points_.read(point, point_.data());
    Tally<V> even, odd;
    for (std::size_t f = 0; f < query_.size(); f += 2 * W) {
      term_.add(load(&query_[f]), load(&point_[f]), even);
      term_.add(load(&query_[f + W]), load(&point_[f + W]), odd);
    }
    if constexpr (!Term::is_sum) return greatest_lane(lane_max(even.above, odd.above));
    return Term::total(
        Tally<Real>{lane_sum(even.above + odd.above), lane_sum(even.below + odd.below)});
  }

 private:
  Term term_;
  const Rows &queries_, &points_;
  Buffer<Real> query_, point_;
};

template <class Term>
class SparseMeter {
 public:
  SparseMeter(Term term, SparsePoints queries, SparsePoints points)
      : term_(term), queries_(queries), points_(points) {}

  void ask(Id query) {
    for (Slot* slot : taken_) *slot = {};
    taken_.clear();
    first_ = queries_.starts[query];
    last_ = queries_.starts[query + 1];
    // Nearly every look-up then ends at its first slot.
    bits_ = std::bit_width(std::uint64_t(16 * (last_ - first_) + 16));
    if (slots_.size() < std::size_t{1} << bits_) slots_.resize(std::size_t{1} << bits_);
    alone_ = {};
    for (Index e = first_; e < last_; ++e) {
      taken_.push_back(&slot_of(queries_.columns[e]));
      *taken_.back() = {queries_.columns[e], queries_.values[e]};
      term_.add(queries_.values[e], 0.0, alone_);
    }
  }

  void announce(Id point) const { __builtin_prefetch(points_.starts + point); }
  void expect(Id point) const {
    const Index first = points_.starts[point];
    __builtin_prefetch(points_.columns + first);
    __builtin_prefetch(points_.columns + std::max(points_.starts[point + 1] - 1, first));
    __builtin_prefetch(points_.values + first);
    __builtin_prefetch(points_.values + std::max(points_.starts[point + 1] - 1, first));
  }

  // The features that only the query has count as all of its own less the shared ones.
  double to(Id point) {
    if constexpr (!Term::is_sum) return merged(point);
    Tally<double> tally, shared;
    for (Index e = points_.starts[point]; e < points_.starts[point + 1]; ++e) {
      const double own = slot_of(points_.columns[e]).value;
      term_.add(own, points_.values[e], tally);
      term_.add(own, 0.0, shared);
    }
    tally.above += alone_.above - shared.above;
    tally.below += alone_.below - shared.below;
    // That subtraction loses the digits of a short distance between long rows.
    return tally.above > 1e-4 * alone_.above ? Term::total(tally) : merged(point);
  }

 private:
  struct Slot {
    Id column = -1;
    double value = 0;
  };

  NEMBED_INLINE Slot& slot_of(Id column) {
    std::size_t at = column * 0x9E3779B97F4A7C15u >> (64 - bits_);
    // Negative if the slot is empty, and 0 if it is the column's: one branch serves for both.
    while ((slots_[at].column ^ column) > 0) at = (at + 1) & ((std::size_t{1} << bits_) - 1);
    return slots_[at];
  }

  double merged(Id point) const {
    Tally<double> tally;
    const Index end = points_.starts[point + 1];
    for (Index i = first_, j = points_.starts[point]; i < last_ || j < end;) {
      const bool in_query = j == end || (i < last_ && queries_.columns[i] <= points_.columns[j]);
      const bool in_point = i == last_ || (j < end && points_.columns[j] <= queries_.columns[i]);
      term_.add(in_query ? queries_.values[i++] : 0, in_point ? points_.values[j++] : 0, tally);
    }
    return Term::total(tally);
  }

  Term term_;
  SparsePoints queries_, points_;
  Index first_ = 0, last_ = 0;
  int bits_ = 0;
  std::vector<Slot> slots_;  // a hash table of the query's entries
  std::vector<Slot*> taken_;
  Tally<double> alone_;
};

template <class Term>
class BitMeter {
 public:
  BitMeter(BitPoints queries, BitPoints points) : queries_(queries), points_(points) {}

  void ask(Id query) { query_ = queries_[query]; }
  void expect(Id point) const { prefetch(std::as_bytes(std::span(points_[point], points_.cols))); }

  double to(Id point) const {
    const std::uint64_t* words = points_[point];
    Index differing = 0, either = 0;
#pragma GCC unroll 4
    for (Index w = 0; w < points_.cols; ++w) {
      differing += std::popcount(query_[w] ^ words[w]);
      either += std::popcount(query_[w] | words[w]);
    }
    return Term::total(Tally<double>{double(differing), double(either)});
  }

 private:
  BitPoints queries_, points_;
  const std::uint64_t* query_ = nullptr;
};

// Calls dense(term, Real{}) for dense points, and else other(meter).
template <class Dense, class Other>
void with_meter(Measure measure, const Points& queries, const Points& points, const Dense& dense,
                const Other& other) {
  with_term(measure, [&]<class Term>(Term term) {
    if (const auto* rows = std::get_if<DensePoints>(&points)) {
      rows->wide ? dense(term, double{}) : dense(term, float{});
    } else if (const auto* sparse = std::get_if<SparsePoints>(&points)) {
      other(SparseMeter(term, std::get<SparsePoints>(queries), *sparse));
    } else if constexpr (std::is_same_v<Term, Jaccard> || std::is_same_v<Term, Mismatches>) {
      other(BitMeter<Term>(std::get<BitPoints>(queries), std::get<BitPoints>(points)));
    } else {
      throw std::invalid_argument("bits do not take this measure");
    }
  });
}

inline const Rows& rows_of(const Points& points) { return std::get<DensePoints>(points).rows; }

}  // namespace nembed
