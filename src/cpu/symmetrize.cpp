// Turns lists of neighbours into a symmetric sparse graph.
#include <numeric>

#include "nembed/graph.hpp"

namespace nembed {
namespace {

struct Edge {
  Id other;
  float weight;
};

constexpr Index rows_per_task = 1024;

// For each point, the edges that it starts and the edges that end at it; the latter sorted.
class Incidence {
 public:
  Incidence(Matrix<const Id> neighbors, Matrix<const float> weights)
      : neighbors_(neighbors), weights_(weights), starts_(neighbors.rows + 2, 0) {
    // The counts go two places on, so that filling turns the running sums into the starts.
    for_each_incoming([&](Id to, Edge) { ++starts_[to + 2]; });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    incoming_.resize(starts_.back());
    for_each_incoming([&](Id to, Edge edge) { incoming_[starts_[to + 1]++] = edge; });
  }

  // Appends row n of (P + P^T) / 2. `own` is scratch.
  void append_row(Index n, std::vector<Edge>& own, std::vector<Edge>& out) const {
    own.clear();
    for (Index j = 0; j < neighbors_.cols; ++j) {
      if (counts(n, j)) own.push_back({neighbors_[n][j], weights_[n][j]});
    }
    const auto by_column = [](Edge a, Edge b) { return a.other < b.other; };
    std::sort(own.begin(), own.end(), by_column);
    const std::size_t first = out.size();
    out.resize(first + own.size() + (starts_[n + 1] - starts_[n]));
    std::merge(own.begin(), own.end(), incoming_.begin() + starts_[n],
               incoming_.begin() + starts_[n + 1], out.begin() + first, by_column);
    std::size_t end = first;
    for (std::size_t e = first; e < out.size(); ++e) {
      const bool repeats = end > first && out[end - 1].other == out[e].other;
      end -= repeats;
      out[end] = {out[e].other, (repeats ? out[end].weight : 0) + out[e].weight / 2};
      ++end;
    }
    out.resize(end);
  }

 private:
  bool counts(Index n, Index j) const {
    return weights_[n][j] > 0 && neighbors_[n][j] >= 0 && neighbors_[n][j] != n;
  }

  // Each thread reads every edge and takes those that end in its share of the points.
  template <class Visit>
  void for_each_incoming(const Visit& visit) const {
    const Index size = neighbors_.rows;
    const Index share = std::max<Index>(chunk_count(size, std::min(thread_count(), 8)), 4096);
    parallel_chunks(size, share, [&](Index begin, Index end) {
      std::vector<Index> ours(neighbors_.cols);
      for (Index n = 0; n < size; ++n) {
        Index count = 0;
        for (Index j = 0; j < neighbors_.cols; ++j) {
          ours[count] = j;
          count += (neighbors_[n][j] >= begin) & (neighbors_[n][j] < end) & counts(n, j);
        }
        for (Index i = 0; i < count; ++i)
          visit(neighbors_[n][ours[i]], Edge{Id(n), weights_[n][ours[i]]});
      }
    });
  }

  Matrix<const Id> neighbors_;
  Matrix<const float> weights_;
  std::vector<Index> starts_;
  Buffer<Edge> incoming_;
};

}  // namespace

OwnedSparseRows symmetrize(Matrix<const Id> neighbors, Matrix<const float> weights) {
  OwnedSparseRows graph{Buffer<Index>(neighbors.rows + 1, 0), {}, {}};
  std::vector<std::vector<Edge>> parts(chunk_count(neighbors.rows, rows_per_task));
  {
    const Incidence incidence(neighbors, weights);
    parallel_chunks(neighbors.rows, rows_per_task, [&](Index begin, Index end) {
      std::vector<Edge> own, part;
      part.reserve(2 * (end - begin) * neighbors.cols);
      for (Index n = begin; n < end; ++n) {
        const std::size_t before = part.size();
        incidence.append_row(n, own, part);
        graph.starts[n + 1] = part.size() - before;
      }
      parts[begin / rows_per_task].assign(part.begin(), part.end());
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
