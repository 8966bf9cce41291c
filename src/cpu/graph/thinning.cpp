// Smaller graphs that stand in for a large one.
#include <bit>

#include "nembed/graph.hpp"
#include "runtime/groups.hpp"
#include "simd/vector.hpp"

namespace nembed {
namespace {

constexpr Index rows_per_task = 512, look_ahead = 6;

// The heaviest of the edges offered, heaviest first; the earlier one wins a tie.
class Heaviest {
 public:
  Heaviest(Matrix<Id> neighbors, float* weights, Index row)
      : count_(neighbors.cols), ids_(neighbors[row]), weights_(weights + row * count_) {
    std::fill_n(ids_, count_, -1);
    std::fill_n(weights_, count_, 0.f);
  }

  void offer(Id other, float weight) {
    if (weight <= weights_[count_ - 1]) return;
    Index place = count_ - 1;
    for (; place > 0 && weights_[place - 1] < weight; --place) {
      weights_[place] = weights_[place - 1];
      ids_[place] = ids_[place - 1];
    }
    weights_[place] = weight;
    ids_[place] = other;
  }

  void scale_to(double total) {
    const double kept = std::accumulate(weights_, weights_ + count_, 0.0);
    for (Index j = 0; kept > 0 && j < count_; ++j) weights_[j] *= float(total / kept);
  }

 private:
  Index count_;
  Id* ids_;
  float* weights_;
};

// Sums weights by id, in an open-addressing table.
class Totals {
 public:
  struct Entry {
    Id id = -1;
    float weight = 0;
  };

  void reset(Index most_ids) {
    bits_ = std::bit_width(std::uint64_t(2 * most_ids + 1));
    slots_.assign(Index{1} << bits_, {});
    used_.resize(most_ids + 1);
    count_ = 0;
  }

  void add(Id id, float weight) {
    std::size_t slot = id * 0x9E3779B97F4A7C15u >> (64 - bits_);
    while ((slots_[slot].id >= 0) & (slots_[slot].id != id))
      slot = (slot + 1) & (slots_.size() - 1);
    used_[count_] = slot;
    count_ += slots_[slot].id < 0;
    slots_[slot] = {id, slots_[slot].weight + weight};
  }

  Index size() const { return count_; }
  Entry operator[](Index i) const { return slots_[used_[i]]; }

 private:
  int bits_ = 0;
  Index count_ = 0;
  std::vector<Entry> slots_;
  std::vector<std::size_t> used_;
};

}  // namespace

void strongest_edges(SparseRows graph, Matrix<Id> neighbors, float* weights) {
  parallel_chunks(graph.rows, rows_per_task, [&](Index begin, Index end) {
    for (Index n = begin; n < end; ++n) {
      Heaviest kept(neighbors, weights, n);
      for (Index e = graph.starts[n]; e < graph.starts[n + 1]; ++e)
        kept.offer(graph.columns[e], graph.values[e]);
    }
  });
}

void contract(SparseRows graph, Grouping grouping, Matrix<Id> neighbors, float* weights) {
  const Groups groups(graph.rows, neighbors.rows,
                      [&](Index n) { return grouping.of_row[n] - grouping.first; });
  parallel_chunks(neighbors.rows, rows_per_task, [&](Index begin, Index end) {
    Totals totals;
    for (Index group = begin; group < end; ++group) {
      for (Index m = groups.starts[group] + look_ahead;
           m < std::min(groups.starts[group + 1] + look_ahead, graph.rows); ++m)
        prefetch(graph, groups.members[m]);
      const Id* first = groups.members.data() + groups.starts[group];
      const Id* last = groups.members.data() + groups.starts[group + 1];
      Index edges = 0;
      for (const Id* n = first; n < last; ++n) edges += graph.starts[*n + 1] - graph.starts[*n];
      totals.reset(edges);
      for (const Id* n = first; n < last; ++n) {
        for (Index e = graph.starts[*n]; e < graph.starts[*n + 1]; ++e) {
          totals.add(grouping.of_column[graph.columns[e]], graph.values[e]);
        }
      }
      Heaviest kept(neighbors, weights, group);
      double outer = 0;
      for (Index i = 0; i < totals.size(); ++i) {
        if (totals[i].id == grouping.first + group) continue;
        kept.offer(totals[i].id, totals[i].weight);
        outer += totals[i].weight;
      }
      kept.scale_to(outer);
    }
  });
}

}  // namespace nembed
