// Rows of like length form a slice, one row to a lane, with the slice's edges interleaved. No sum
// then crosses lanes, and padding stays small.
#include <numeric>

#include "nembed/graph.hpp"
#include "runtime/dimension.hpp"
#include "simd/math.hpp"

namespace nembed {
namespace {

using V = Vec<float>;
constexpr int W = lanes<float>;

// Rows are sorted by length within windows of this many. Wider ones pad less and scatter more.
constexpr Index window = 512;

constexpr Index edges_ahead = 512, run = 32;

struct Slice {
  const Id* rows;
  const Id* columns;
  const float* weights;
  Index edges;
  Id first;  // the point of row 0
};

// Ordinary loads beat the gather instructions, the more so as one load fetches two coordinates.
template <int D>
NEMBED_INLINE void fetch(const float* points, const Id* ids, V (&at)[D]) {
  const auto point = [&](int lane) { return points + std::size_t(std::uint32_t(ids[lane])) * D; };
  if constexpr (D >= 2) {
    const auto pairs = [&](int first) {
      return std::bit_cast<V>(
          generate<Vec<double>>([&](int i) { return load_as<double>(point(first + i)); }));
    };
    const V low = pairs(0), high = pairs(W / 2);
    at[0] = pick_lanes<W, 0, 2>(low, high);
    at[1] = pick_lanes<W, 1, 2>(low, high);
  }
  if constexpr (D % 2 == 1) at[D - 1] = generate<V>([&](int i) { return point(i)[D - 1]; });
}

template <AttractionShape shape>
struct Edges {
  V energy{}, stiffness{};

  // Returns w f'(d^2).
  NEMBED_INLINE V add(V weight, V squared) {
    if constexpr (shape == AttractionShape::quadratic) {
      energy += weight * squared;
    } else {
      const auto [logarithm, inverse] = log_and_inverse(1 + squared);
      energy += weight * logarithm;
      weight *= inverse;
    }
    stiffness += weight;
    return weight;
  }
};

template <AttractionShape shape, int D>
Edges<shape> pull(Slice slice, const float* points, float* gradient) {
  Id rows[W];
  for (int i = 0; i < W; ++i) rows[i] = std::max(slice.rows[i], 0);
  V own[D], force[D] = {};
  fetch<D>(points + Index(slice.first) * D, rows, own);
  Edges<shape> edges;
  // Fetching and arithmetic take turns in runs, so that the processor overlaps several of either.
  for (Index first = 0; first < slice.edges; first += run * W) {
    const Index count = std::min(run, (slice.edges - first) / W);
    V differences[run][D], squares[run];
    for (Index i = 0, e = first; i < count; ++i, e += W) {
      __builtin_prefetch(slice.columns + e + edges_ahead);
      __builtin_prefetch(slice.weights + e + edges_ahead);
      V other[D], squared{};
      fetch<D>(points, slice.columns + e, other);
      for (int axis = 0; axis < D; ++axis) {
        const V difference = differences[i][axis] = own[axis] - other[axis];
        squared += difference * difference;
      }
      squares[i] = squared;
    }
    for (Index i = 0; i < count; ++i) {
      const V strength = edges.add(load(slice.weights + first + i * W), squares[i]);
      for (int axis = 0; axis < D; ++axis) force[axis] += strength * differences[i][axis];
    }
  }
  for (int i = 0; i < W && slice.rows[i] >= 0; ++i) {
    for (int axis = 0; axis < D; ++axis) gradient[Index(rows[i]) * D + axis] = 4 * force[axis][i];
  }
  return edges;
}

template <AttractionShape shape>
Edges<shape> pull_in_any_dimension(Slice slice, Matrix<const float> points, float* gradient) {
  const auto count =
      int(std::count_if(slice.rows, slice.rows + W, [](Id row) { return row >= 0; }));
  const Matrix<float> out{gradient, points.rows, points.cols};
  for (int i = 0; i < count; ++i) std::fill_n(out[slice.rows[i]], points.cols, 0.f);
  Edges<shape> edges;
  for (Index e = 0; e < slice.edges; e += W) {
    const auto difference = [&](int i, Index axis) {
      return points[slice.first + slice.rows[i]][axis] - points[slice.columns[e + i]][axis];
    };
    float squared[W] = {};
    for (int i = 0; i < count; ++i) {
      for (Index a = 0; a < points.cols; ++a) squared[i] += difference(i, a) * difference(i, a);
    }
    const V strength = 4 * edges.add(load(slice.weights + e), load(squared));
    for (int i = 0; i < count; ++i) {
      for (Index a = 0; a < points.cols; ++a)
        out[slice.rows[i]][a] += strength[i] * difference(i, a);
    }
  }
  return edges;
}

template <AttractionShape shape>
double evaluate_slice(Slice slice, Matrix<const float> points, float* gradient, float* stiffness) {
  const auto edges = points.cols > max_fast_dimension
                         ? pull_in_any_dimension<shape>(slice, points, gradient)
                         : with_dimension(points.cols, [&]<int D>() {
                             return pull<shape, D>(slice, points.data, gradient);
                           });
  for (int i = 0; i < W && slice.rows[i] >= 0; ++i)
    stiffness[slice.rows[i]] = 4 * edges.stiffness[i];
  return lane_sum(__builtin_convertvector(edges.energy, Vec<double, W>));
}

}  // namespace

Attraction::Attraction(SparseRows graph, const Id* rows, std::span<const Id> order, Id first)
    : size_(graph.rows),
      map_size_(order.size()),
      first_(first),
      rows_(round_up(size_, W), -1),
      starts_(rows_.size() / W + 1, 0) {
  Buffer<Id> place(map_size_), lengths(size_);
  parallel_chunks(map_size_, 8192, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) place[order[i]] = Id(i);
  });
  parallel_chunks(size_, window, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      rows_[i] = Id(i);
      lengths[i] = Id(graph.starts[rows[i] + 1] - graph.starts[rows[i]]);
    }
    std::stable_sort(rows_.begin() + begin, rows_.begin() + end,
                     [&](Id a, Id b) { return lengths[a] > lengths[b]; });
  });
  for (std::size_t s = 1; s < starts_.size(); ++s) {
    starts_[s] = starts_[s - 1] + Index(lengths[rows_[(s - 1) * W]]) * W;
  }
  columns_.resize(starts_.back() + edges_ahead);
  weights_.resize(columns_.size());
  parallel_chunks(rows_.size(), window, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      if (i + 4 < std::min(end, size_)) prefetch(graph, rows[rows_[i + 4]]);
      const Id row = rows_[i];
      Index to = starts_[i / W] + i % W;
      for (Index e = 0; row >= 0 && e < lengths[row]; ++e, to += W) {
        columns_[to] = place[graph.columns[graph.starts[rows[row]] + e]];
        weights_[to] = graph.values[graph.starts[rows[row]] + e];
      }
      for (; to < starts_[i / W + 1]; to += W) {
        columns_[to] = first + std::max(row, 0);
        weights_[to] = 0;
      }
    }
  });
}

double Attraction::evaluate(AttractionShape shape, Matrix<const float> points, float* gradient,
                            float* stiffness) const {
  const auto kernel = shape == AttractionShape::quadratic
                          ? evaluate_slice<AttractionShape::quadratic>
                          : evaluate_slice<AttractionShape::logarithmic>;
  std::vector<double> parts(chunk_count(size_, window));
  parallel_chunks(rows_.size(), window, [&](Index begin, Index end) {
    double energy = 0;
    for (Index s = begin / W; s < end / W; ++s) {
      const Slice slice{&rows_[s * W], columns_.data() + starts_[s], weights_.data() + starts_[s],
                        starts_[s + 1] - starts_[s], first_};
      energy += kernel(slice, points, gradient, stiffness);
    }
    parts[begin / window] = energy;
  });
  return std::accumulate(parts.begin(), parts.end(), 0.0);
}

}  // namespace nembed
