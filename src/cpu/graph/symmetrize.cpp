// Turns lists of neighbours into a symmetric sparse graph. Edges are first dealt to bands of rows
// by where they end; each band is then put together in the cache.
#include <limits>
#include <numeric>

#include "nembed/graph.hpp"
#include "simd/ranks.hpp"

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

// Dealing writes one stream for each band, and the cache holds only so many.
constexpr Index least_band = 512, most_bands = 512;
constexpr Id beyond = std::numeric_limits<Id>::max();

struct Lists {
  Matrix<const Id> neighbors;
  Matrix<const float> weights;

  bool counts(Index n, Index j) const {
    return (weights[n][j] > 0) & (neighbors[n][j] >= 0) & (neighbors[n][j] != n);
  }

  template <class Visit>
  void for_each_edge(Index begin, Index end, const Visit& visit) const {
    for (Index n = begin; n < end; ++n) {
      for (Index j = 0; j < neighbors.cols; ++j) {
        if (counts(n, j)) visit(Arrival{neighbors[n][j], {Id(n), weights[n][j]}});
      }
    }
  }
};

// The edges that end in each band, in the order of the rows that they start from.
class Arrivals {
 public:
  Arrivals(Lists lists, Index band) {
    const Index size = lists.neighbors.rows, bands = chunk_count(size, band);
    const int shift = std::countr_zero(std::uint64_t(band));
    Buffer<Index> cursors(bands * bands);  // by the band of an edge's start, then of its end
    parallel_chunks(size, band, [&](Index begin, Index end) {
      Index* counts = &cursors[begin / band * bands];
      std::fill_n(counts, bands, 0);
      lists.for_each_edge(begin, end, [=](Arrival each) { ++counts[each.at >> shift]; });
    });
    Index total = 0;
    for (Index to = 0; to < bands; ++to) {
      starts_.push_back(total);
      for (Index from = 0; from < bands; ++from)
        total += std::exchange(cursors[from * bands + to], total);
    }
    starts_.push_back(total);
    all_.resize(total);
    parallel_chunks(size, band, [&](Index begin, Index end) {
      lists.for_each_edge(
          begin, end, [=, next = &cursors[begin / band * bands], all = all_.data()](Arrival each) {
            all[next[each.at >> shift]++] = each;
          });
    });
  }

  std::span<const Arrival> in_band(Index band) const {
    return {all_.data() + starts_[band], all_.data() + starts_[band + 1]};
  }

 private:
  std::vector<Index> starts_;
  Buffer<Arrival> all_;
};

// Writes the rows of (P + P^T) / 2 of one band.
class BandWriter {
 public:
  BandWriter(Lists lists, std::span<const Arrival> arrivals, Index begin, Index end)
      : lists_(lists),
        first_(begin),
        starts_(end - begin + 2, 0),
        incoming_(arrivals.size() + (end - begin)),
        own_(lists.neighbors.cols + 1),
        ids_(own_.size() + lanes<Id>),
        ranks_(ids_.size()) {
    // The counts go two places on, so that filling turns the running sums into the starts.
    for (const Arrival& each : arrivals) ++starts_[each.at - begin + 2];
    for (std::size_t i = 2; i < starts_.size(); ++i) starts_[i] += starts_[i - 1] + 1;
    for (const Arrival& each : arrivals) incoming_[starts_[each.at - begin + 1]++] = each.edge;
    for (Index i = 1; i <= end - begin; ++i) incoming_[starts_[i]++] = {beyond, 0};
  }

  // Returns the row's end.
  Edge* write_row(Index n, Edge* out) {
    const Edge *own = own_.data(), *in = &incoming_[starts_[n - first_]];
    Edge last{-1, 0};
    Index left = sort_own(n) + starts_[n - first_ + 1] - starts_[n - first_] - 1;
    for (; left > 0; --left) {
      const bool takes_in = in->other < own->other;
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
  // Those that do not count go last. Returns the number of the others.
  Index sort_own(Index n) {
    const Index k = lists_.neighbors.cols;
    const float* weights = lists_.weights[n];
    Id count = 0;
    for (Index j = 0; j < k; ++j) {
      ids_[j] = lists_.counts(n, j) ? lists_.neighbors[n][j] : beyond;
      count += ids_[j] != beyond;
    }
    if (k <= most_keys_to_rank) {
      rank_keys(ids_.data(), Id(k), ranks_.data());
      for (Index j = 0; j < k; ++j) own_[ranks_[j]] = {ids_[j], weights[j]};
    } else {
      for (Index j = 0; j < k; ++j) own_[j] = {ids_[j], weights[j]};
      std::stable_sort(&own_[0], &own_[k], [](Edge a, Edge b) { return a.other < b.other; });
    }
    own_[k] = {beyond, 0};
    return count;
  }

  Lists lists_;
  Index first_;
  Buffer<Index> starts_;
  Buffer<Edge> incoming_, own_;  // each row's are followed by one that lies beyond
  Buffer<Id> ids_, ranks_;
};

}  // namespace

OwnedSparseRows symmetrize(Matrix<const Id> neighbors, Matrix<const float> weights) {
  const Index size = neighbors.rows;
  const Index band = std::bit_ceil(std::uint64_t(std::max(least_band, size / most_bands)));
  OwnedSparseRows graph{Buffer<Index>(size + 1), {}, {}};
  std::vector<std::vector<Edge>> parts(chunk_count(size, band));
  {
    const Lists lists{neighbors, weights};
    const Arrivals arrivals(lists, band);
    parallel_chunks(size, band, [&](Index begin, Index end) {
      const auto ours = arrivals.in_band(begin / band);
      BandWriter writer(lists, ours, begin, end);
      Buffer<Edge> part((end - begin) * neighbors.cols + ours.size());
      Edge* out = part.data();
      for (Index n = begin; n < end; ++n) {
        graph.starts[n] = out - part.data();
        out = writer.write_row(n, out);
      }
      parts[begin / band].assign(part.data(), out);
    });
  }
  std::vector<Index> firsts{0};
  for (const auto& part : parts) firsts.push_back(firsts.back() + part.size());
  graph.starts[size] = firsts.back();
  graph.columns.resize(firsts.back());
  graph.values.resize(firsts.back());
  parallel_chunks(size, band, [&](Index begin, Index end) {
    Index to = firsts[begin / band];
    for (Index n = begin; n < end; ++n) graph.starts[n] += to;
    for (const Edge edge : std::exchange(parts[begin / band], {})) {
      graph.columns[to] = edge.other;
      graph.values[to++] = edge.weight;
    }
  });
  return graph;
}

}  // namespace nembed
