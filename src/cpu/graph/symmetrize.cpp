// Turns lists of neighbours into a symmetric sparse graph.
#include <limits>
#include <numeric>

#include "nembed/graph.hpp"
#include "simd/vector.hpp"

namespace nembed {
namespace {

struct Edge {
  Id other;
  float weight;
};

struct Arrival {
  Id at;
  Edge edge;
};

constexpr Index rows_per_task = 1024, rows_per_batch = 16;
// Ctrl-C is noticed only between tasks, so none goes through more edges than this.
constexpr Index edges_per_pass = 1 << 21;

// Sorts short rows by counting each entry's rank, which never branches.
void sort_by_column(const Buffer<Id>& ids, const Buffer<float>& weights, Index count, Edge* out) {
  using Ids = Vec<Id>;
  if (count > 16 * lanes<Id>) {
    for (Index i = 0; i < count; ++i) out[i] = {ids[i], weights[i]};
    return std::stable_sort(out, out + count, [](Edge a, Edge b) { return a.other < b.other; });
  }
  for (Id i = 0; i < count; ++i) {
    Ids before{};
    for (Id j = 0; j < count; j += lanes<Id>) {
      // An equal id counts if it comes earlier: the mask is -1 there.
      before -= load(&ids[j]) < ids[i] - (lane_numbers<Ids>() + j < i);
    }
    out[lane_sum(before)] = {ids[i], weights[i]};
  }
}

// For each point, the edges that it starts and the edges that end at it; the latter sorted.
class Incidence {
 public:
  Incidence(Matrix<const Id> neighbors, Matrix<const float> weights)
      : neighbors_(neighbors), weights_(weights), starts_(neighbors.rows + 2, 0) {
    // The counts go two places on, so that filling turns the running sums into the starts.
    for_each_incoming([&](auto batch) {
      for (const Arrival& each : batch) ++starts_[each.at + 2];
    });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    incoming_.resize(starts_.back() + 1);
    incoming_.back() = {};
    for_each_incoming([&](auto batch) {
      for (const Arrival& each : batch) __builtin_prefetch(&incoming_[starts_[each.at + 1]], 1);
      for (const Arrival& each : batch) incoming_[starts_[each.at + 1]++] = each.edge;
    });
  }

  Index incoming_count(Index begin, Index end) const { return starts_[end] - starts_[begin]; }

  struct Scratch {
    explicit Scratch(Index k) : ids(k + lanes<Id>), weights(k), own(k + 1) {}
    Buffer<Id> ids;
    Buffer<float> weights;
    Buffer<Edge> own;
  };

  // Writes row n of (P + P^T) / 2, and returns its end.
  Edge* write_row(Index n, Scratch& scratch, Edge* out) const {
    constexpr Id beyond = std::numeric_limits<Id>::max();
    Index count = 0;
    for (Index j = 0; j < neighbors_.cols; ++j) {
      scratch.ids[count] = neighbors_[n][j];
      scratch.weights[count] = weights_[n][j];
      count += counts(n, j);
    }
    store(&scratch.ids[count], splat<Vec<Id>>(beyond));
    sort_by_column(scratch.ids, scratch.weights, count, scratch.own.data());
    scratch.own[count] = {beyond, 0};

    const Edge *own = scratch.own.data(), *in = &incoming_[starts_[n]];
    const Edge* in_end = &incoming_[starts_[n + 1]];
    Edge last{-1, 0};
    for (Index left = count + (in_end - in); left > 0; --left) {
      const bool takes_in = (in < in_end) & (in->other < own->other);
      const Edge edge = *(takes_in ? in : own);
      in += takes_in;
      own += !takes_in;
      const bool repeats = edge.other == last.other;
      out -= repeats;
      *out++ = last = {edge.other, float(repeats) * last.weight + edge.weight / 2};
    }
    return out;
  }

 private:
  bool counts(Index n, Index j) const {
    return (weights_[n][j] > 0) & (neighbors_[n][j] >= 0) & (neighbors_[n][j] != n);
  }

  // Each thread reads every edge and takes those that end in its share of the points.
  template <class Visit>
  void for_each_incoming(const Visit& visit) const {
    const Index size = neighbors_.rows;
    const Index share = std::max<Index>(chunk_count(size, std::min(thread_count(), 8)), 4096);
    const Index rows_per_pass = edges_per_pass / std::max<Index>(neighbors_.cols, 1) + 1;
    for (Index top = 0; top < size; top += rows_per_pass) {
      const Index bottom = std::min(size, top + rows_per_pass);
      parallel_chunks(size, share, [&](Index begin, Index end) {
        Buffer<Arrival> ours(rows_per_batch * neighbors_.cols);
        for (Index first = top; first < bottom; first += rows_per_batch) {
          Index count = 0;
          for (Index n = first; n < std::min(bottom, first + rows_per_batch); ++n) {
            for (Index j = 0; j < neighbors_.cols; ++j) {
              const Id to = neighbors_[n][j];
              ours[count] = {to, {Id(n), weights_[n][j]}};
              count += (to >= begin) & (to < end) & counts(n, j);
            }
          }
          visit(std::span(ours.data(), count));
        }
      });
    }
  }

  Matrix<const Id> neighbors_;
  Matrix<const float> weights_;
  Buffer<Index> starts_;
  Buffer<Edge> incoming_;
};

}  // namespace

OwnedSparseRows symmetrize(Matrix<const Id> neighbors, Matrix<const float> weights) {
  OwnedSparseRows graph{Buffer<Index>(neighbors.rows + 1, 0), {}, {}};
  std::vector<std::vector<Edge>> parts(chunk_count(neighbors.rows, rows_per_task));
  {
    const Incidence incidence(neighbors, weights);
    parallel_chunks(neighbors.rows, rows_per_task, [&](Index begin, Index end) {
      Incidence::Scratch scratch(neighbors.cols);
      Buffer<Edge> part((end - begin) * neighbors.cols + incidence.incoming_count(begin, end));
      Edge* out = part.data();
      for (Index n = begin; n < end; ++n) {
        const Edge* first = std::exchange(out, incidence.write_row(n, scratch, out));
        graph.starts[n + 1] = out - first;
      }
      parts[begin / rows_per_task].assign(part.data(), out);
    });
  }
  std::partial_sum(graph.starts.begin(), graph.starts.end(), graph.starts.begin());
  graph.columns.resize(graph.starts.back());
  graph.values.resize(graph.starts.back());
  parallel_for(parts.size(), [&](Index p) {
    Index to = graph.starts[p * rows_per_task];
    for (const Edge edge : parts[p]) {
      graph.columns[to] = edge.other;
      graph.values[to++] = edge.weight;
    }
  });
  return graph;
}

}  // namespace nembed
