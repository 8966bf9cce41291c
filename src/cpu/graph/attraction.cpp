// Rows of like length form a slice, one row to a lane, with the slice's edges interleaved. No sum
// then crosses lanes, and padding stays small.
#include "../../shared/attraction.hpp"

#include <cmath>
#include <numeric>

#include "nembed/graph.hpp"
#include "runtime/dimension.hpp"
#include "simd/gather.hpp"
#include "simd/power.hpp"

namespace nembed {
namespace {

using V = Vec<float>;
constexpr int W = lanes<float>;

// Rows are sorted by length within windows of this many. Wider ones pad less and scatter more.
constexpr Index window = 512;

constexpr Index edges_ahead = 512, points_ahead = 128, run = 32;
// Most points of a larger map come from far caches or memory, and are worth asking for early.
constexpr Index most_entries_in_cache = 1 << 19;
// So many vectors stay in the first-level cache.
constexpr Index most_differences = 512;

struct Slice {
  const Id* rows;
  const Id* columns;
  const float* weights;
  Index edges;
  Id first;  // the point of row 0
  bool is_map_large;
};

// Asks for what the edges from `e` on will need later.
NEMBED_INLINE void ask_ahead(const Slice& slice, Index e, const float* points, Index dimension) {
  __builtin_prefetch(slice.columns + e + edges_ahead);
  __builtin_prefetch(slice.weights + e + edges_ahead);
  if (!slice.is_map_large) return;
  NEMBED_UNROLL
  for (int i = 0; i < W; ++i)
    __builtin_prefetch(points + std::uint32_t(slice.columns[e + points_ahead + i]) * dimension);
}

// Writes a vector for each axis, with a point in each lane. D is 0 for any dimension above 3.
template <int D>
NEMBED_INLINE void fetch(const float* points, Index dimension, const Id* ids, V* at) {
  LanePointers rows;
  NEMBED_UNROLL
  for (int i = 0; i < W; ++i) rows[i] = points + std::size_t(std::uint32_t(ids[i])) * dimension;
  if constexpr (D == 0 || D > 3) {
    if (dimension % 4) gather_four(rows, dimension - 4, at + dimension - 4);
    for (Index axis = 0; axis + 4 <= dimension; axis += 4) gather_four(rows, axis, at + axis);
  } else {
    if constexpr (D >= 2) gather_two(rows, at);
    if constexpr (D % 2 == 1) at[D - 1] = generate<V>([&](int i) { return rows[i][D - 1]; });
  }
}

// Each shape gives f(d^2) and f'(d^2).
struct Quadratic {
  NEMBED_INLINE EdgeTerms<V> operator()(V squared, const V&) const {
    return {squared, splat<V>(1)};
  }
};

struct Logarithmic {
  NEMBED_INLINE EdgeTerms<V> operator()(V squared, const V&) const {
    return {log_of(1 + squared), 1 / (1 + squared)};
  }
};

struct LogOfPower {
  float log2_a, b, softening;

  // u = a d^(2b) has loops of its own, since the processor cannot overlap so long a chain.
  NEMBED_INLINE void prepare(const V* squares, Index count, V* powers) const {
    for (Index i = 0; i < count; ++i) powers[i] = log2_of_power(log2_a, b, squares[i] + softening);
    for (Index i = 0; i < count; ++i) powers[i] = exp2_of(powers[i]);
  }

  NEMBED_INLINE EdgeTerms<V> operator()(V squared, const V& u) const {
    return {std::numbers::ln2_v<float> * log2_of(1 + u), b * u / ((squared + softening) * (1 + u))};
  }
};

// A slice's rows, one to a lane: their places, and the sums over their edges. `own` and `force`
// have a vector for each axis.
struct Lanes {
  V *own, *force;
  V energy{}, stiffness{};
};

// Measures each edge a step ahead of its arithmetic, so that neither waits for the other. It reads
// on into the next slice.
template <class Shape, int D>
NEMBED_INLINE void add_edges_in_flight(Shape shape, const Slice& slice, const float* points,
                                       Lanes& sums) {
  struct Edges {
    V difference[D], squared;
  };
  const auto measured = [&](Index e) {
    Edges edges{};
    fetch<D>(points, D, slice.columns + e, edges.difference);
    for (int axis = 0; axis < D; ++axis) {
      const V along = edges.difference[axis] = sums.own[axis] - edges.difference[axis];
      edges.squared = axis == 0 ? along * along : edges.squared + along * along;
    }
    return edges;
  };
  Edges next = measured(0);
  for (Index e = 0; e < slice.edges; e += W) {
    ask_ahead(slice, e, points, D);
    const Edges now = std::exchange(next, measured(e + W));
    const V weight = load(slice.weights + e);
    const auto [value, slope] = shape(now.squared, now.squared);
    sums.energy += weight * value;
    sums.stiffness += weight * slope;
    for (int axis = 0; axis < D; ++axis) sums.force[axis] += weight * slope * now.difference[axis];
  }
}

// For more dimensions or longer arithmetic than the registers hold. `scratch` serves if D is 0.
template <class Shape, int D>
NEMBED_INLINE void add_edges_in_runs(Shape shape, const Slice& slice, Matrix<const float> points,
                                     V* scratch, Lanes& sums) {
  const Index dimension = D ? D : points.cols;
  V on_stack[D ? run * D : 1], *differences = D ? on_stack : scratch;
  auto& [own, force, energy, stiffness] = sums;
  // Fetching and arithmetic take turns in runs, so that the processor overlaps several of either.
  const Index most = D ? run : std::clamp<Index>(most_differences / dimension, 1, run);
  for (Index first = 0; first < slice.edges; first += most * W) {
    const Index count = std::min(most, (slice.edges - first) / W);
    V terms[run], powers[run];
    for (Index i = 0, e = first; i < count; ++i, e += W) {
      ask_ahead(slice, e, points.data, dimension);
      V fetched[D ? D : 1], *difference = differences + i * dimension, squared{};
      V* other = D ? fetched : difference;
      fetch<D>(points.data, dimension, slice.columns + e, other);
      for (Index axis = 0; axis < dimension; ++axis) {
        const V along = difference[axis] = own[axis] - other[axis];
        squared += along * along;
      }
      terms[i] = squared;
    }
    if constexpr (std::is_same_v<Shape, LogOfPower>) shape.prepare(terms, count, powers);
    for (Index i = 0; i < count; ++i) {
      const V weight = load(slice.weights + first + i * W);
      const auto [value, slope] = shape(terms[i], powers[i]);
      energy += weight * value;
      stiffness += terms[i] = weight * slope;
      if constexpr (D > 0) {
        for (int axis = 0; axis < D; ++axis) force[axis] += terms[i] * differences[i * D + axis];
      }
    }
    for (Index axis = 0; D == 0 && axis < dimension; ++axis) {
      V sum = force[axis];
      for (Index i = 0; i < count; ++i) sum += terms[i] * differences[i * dimension + axis];
      force[axis] = sum;
    }
  }
}

// Returns the slice's energy. `scratch` serves if D is 0.
template <class Shape, int D>
double attract(Shape shape, const Slice& slice, Matrix<const float> points, V* scratch,
               float* gradient, float* stiffnesses) {
  const Index dimension = D ? D : points.cols;
  V on_stack[D ? 2 * D : 1], *memory = D ? on_stack : scratch;
  Lanes sums{memory, memory + dimension};
  Id rows[W];
  for (int i = 0; i < W; ++i) rows[i] = std::max(slice.rows[i], 0);
  fetch<D>(points[slice.first], dimension, rows, sums.own);
  for (Index axis = 0; axis < dimension; ++axis) sums.force[axis] = V{};
  if constexpr (D > 0 && D <= max_fast_dimension && !std::is_same_v<Shape, LogOfPower>) {
    add_edges_in_flight<Shape, D>(shape, slice, points.data, sums);
  } else {
    add_edges_in_runs<Shape, D>(shape, slice, points, memory + 2 * dimension, sums);
  }
  for (int i = 0; i < W && slice.rows[i] >= 0; ++i) {
    stiffnesses[rows[i]] = 4 * sums.stiffness[i];
    for (Index axis = 0; axis < dimension; ++axis)
      gradient[rows[i] * dimension + axis] = 4 * sums.force[axis][i];
  }
  return lane_sum(__builtin_convertvector(sums.energy, Vec<double, W>));
}

template <class Body>
void with_shape(AttractionShape shape, const Body& body) {
  if (shape.is_quadratic) return body(Quadratic{});
  if (shape.a == 1 && shape.b == 1 && shape.softening == 0) return body(Logarithmic{});
  body(LogOfPower{float(std::log2(shape.a)), float(shape.b), float(shape.softening)});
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
  std::fill(columns_.end() - edges_ahead, columns_.end(), 0);
  parallel_chunks(rows_.size(), window, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      if (i + 12 < std::min(end, size_)) __builtin_prefetch(graph.starts + rows[rows_[i + 12]]);
      if (i + 4 < std::min(end, size_)) prefetch(graph, rows[rows_[i + 4]]);
      const Id row = rows_[i];
      const Index from = row < 0 ? 0 : graph.starts[rows[row]], count = row < 0 ? 0 : lengths[row];
      Index to = starts_[i / W] + i % W;
      for (Index e = from; e < from + count; ++e, to += W) {
        columns_[to] = place[graph.columns[e]];
        weights_[to] = graph.values[e];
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
  std::vector<double> parts(chunk_count(size_, window));
  with_shape(shape, [&]<class Shape>(Shape chosen) {
    const auto kernel = with_any_dimension(points.cols, []<int D>() { return &attract<Shape, D>; });
    parallel_chunks(rows_.size(), window, [&](Index begin, Index end) {
      Buffer<V> scratch(points.cols > max_fast_dimension ? most_differences + 3 * points.cols : 0);
      double energy = 0;
      for (Index s = begin / W; s < end / W; ++s) {
        const Slice slice{&rows_[s * W],
                          columns_.data() + starts_[s],
                          weights_.data() + starts_[s],
                          starts_[s + 1] - starts_[s],
                          first_,
                          points.rows * points.cols > most_entries_in_cache};
        energy += kernel(chosen, slice, points, scratch.data(), gradient, stiffness);
      }
      parts[begin / window] = energy;
    });
  });
  return std::accumulate(parts.begin(), parts.end(), 0.0);
}

}  // namespace nembed
