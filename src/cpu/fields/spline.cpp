#include "fields/spline.hpp"

#include <bit>

#include "simd/gather.hpp"

namespace nembed {
namespace {

// The cardinal B-spline of order P as polynomials: node j of a stencil weighs sum c[k][j] t^k,
// where t is the point's place in its cell.
template <class Real, int P>
constexpr auto spline_polynomials() {
  double c[P][P] = {{1}};
  for (int order = 2; order <= P; ++order) {
    // The recurrence of Cox and de Boor, in place: high nodes and high powers first.
    for (int j = order - 1; j >= 0; --j) {
      for (int k = order - 1; k >= 0; --k) {
        const auto at = [&](int power, int node) {
          return power < 0 || node < 0 ? 0 : c[power][node];
        };
        c[k][j] = ((order - 1 - j) * at(k, j - 1) + at(k - 1, j - 1) + (j + 1) * at(k, j) -
                   at(k - 1, j)) /
                  (order - 1);
      }
    }
  }
  std::array<std::array<Real, std::bit_ceil(unsigned(P))>, P> padded{};
  for (int k = 0; k < P; ++k) {
    for (int j = 0; j < P; ++j) padded[k][j] = Real(c[k][j]);
  }
  return padded;
}

template <class Real, int D, int P>
class Stencil {
 public:
  // A row of the stencil is one vector. Lanes past P weigh 0, but are read and written.
  static constexpr int width = std::bit_ceil(unsigned(P));
  using Strides = std::array<Id, D>;

  static void spread(const Boxes<Real, D>& boxes, Piece piece, Real* nodes, Strides strides) {
    for_each_batch(boxes, piece, strides, [&](const Batch& batch) {
      // Neighbours in order overlap, and a load that straddles a pending store stalls: hop about.
      constexpr int hop = 16;
      for (int start = 0; start < hop; ++start) {
        for (int i = start; i < batch.count; i += hop) {
          Row weights[D];
          for (int axis = 0; axis < D; ++axis)
            weights[axis] = weights_at(batch.place[axis][i]).value;
          if (!boxes.weights.empty()) weights[0] *= boxes.weights[batch.first + i];
          add<D - 1>(nodes + batch.corner[i], strides, weights, weights[0]);
        }
      }
    });
  }

  static void gather(const Boxes<Real, D>& boxes, Piece piece, const Real* nodes, Strides strides,
                     Real force_per_slope, Sums<Real> out) {
    for_each_batch(boxes, piece, strides, [&](const Batch& batch) {
      int i = 0;
      if constexpr (std::is_same_v<Real, float> && P == 4) {
        for (; i < batch.count; i += lanes<Real>)
          gather_lanes(batch, i, nodes, strides, force_per_slope, out);
      }
      for (; i < batch.count; ++i) {
        Weights weights[D];
        for (int axis = 0; axis < D; ++axis) weights[axis] = weights_at(batch.place[axis][i]);
        const auto rows = read<D - 1>(nodes + batch.corner[i], strides, weights);
        const Index n = batch.first + i;
        out.value[n] = lane_sum(rows[0] * weights[0].value);
        out.force[n * D] = force_per_slope * lane_sum(rows[0] * weights[0].slope);
        for (int axis = 1; axis < D; ++axis) {
          out.force[n * D + axis] = force_per_slope * lane_sum(rows[axis] * weights[0].value);
        }
      }
    });
  }

 private:
  using Row = Vec<Real, width>;
  static constexpr int batch_size = 256;
  static constexpr auto polynomials = spline_polynomials<Real, P>();

  struct Weights {
    Row value, slope;
  };

  struct Batch {
    Id first;
    int count;
    Id corner[batch_size];      // the stencil's first node
    Real place[D][batch_size];  // within the cell
  };

  template <class Visit>
  NEMBED_INLINE static void for_each_batch(const Boxes<Real, D>& boxes, Piece piece,
                                           Strides strides, const Visit& visit) {
    using Ids = Vec<Id, lanes<Real>>;
    Batch batch;
    for (batch.first = piece.begin; batch.first < piece.end; batch.first += batch.count) {
      batch.count = std::min(batch_size, piece.end - batch.first);
      for (int i = 0; i < batch.count; i += lanes<Real>) {
        Ids corner{};
        for (int axis = 0; axis < D; ++axis) {
          const auto cells = load(&boxes.offsets[axis][batch.first + i]) * Real(tile_cells<D>);
          const Ids cell =
              lane_min(__builtin_convertvector(cells, Ids), splat<Ids>(tile_cells<D> - 1));
          store(&batch.place[axis][i], cells - __builtin_convertvector(cell, Vec<Real>));
          corner += cell * strides[axis];
        }
        store(&batch.corner[i], corner);
      }
      visit(batch);
    }
  }

  NEMBED_INLINE static Weights weights_at(Real t) {
    const Row top = load_as<Row>(polynomials[P - 1].data());
    Weights weights{top * t + load_as<Row>(polynomials[P - 2].data()), top};
    NEMBED_UNROLL
    for (int k = P - 3; k >= 0; --k) {
      weights.slope = weights.slope * t + weights.value;
      weights.value = weights.value * t + load_as<Row>(polynomials[k].data());
    }
    return weights;
  }

  // A fit's usual stencil has a point in each lane, so that no sum crosses lanes.
  struct Cubic {
    Vec<float> value[4], slope[4];

    Cubic() = default;
    NEMBED_INLINE explicit Cubic(Vec<float> t) {
      const Vec<float> s = 1 - t, t2 = t * t, s2 = s * s;
      slope[0] = -0.5f * s2;
      slope[1] = t * (1.5f * t - 2);
      slope[2] = s * (2 - 1.5f * s);
      slope[3] = 0.5f * t2;
      value[0] = s2 * (s * (1.f / 6));
      value[1] = t2 * (0.5f * t - 1) + 2.f / 3;
      value[2] = s2 * (0.5f * s - 1) + 2.f / 3;
      value[3] = t2 * (t * (1.f / 6));
    }
  };

  // Contracts axes 0 to Axis. Entry 0 is the value; entry a + 1 is its derivative along axis a.
  template <int Axis>
  NEMBED_INLINE static std::array<Vec<float>, Axis + 2> read_lanes(const LanePointers& corners,
                                                                   Index offset, Strides strides,
                                                                   const Cubic (&weights)[D]) {
    std::array<Vec<float>, Axis + 2> sums{};
    Vec<float> row[4];
    if constexpr (Axis == 0) gather_four(corners, offset, row);
    NEMBED_UNROLL
    for (int j = 0; j < 4; ++j) {
      std::array<Vec<float>, Axis + 1> inner;
      if constexpr (Axis == 0) {
        inner = {row[j]};
      } else {
        inner = read_lanes<Axis - 1>(corners, offset + j * strides[Axis], strides, weights);
      }
      for (int a = 0; a <= Axis; ++a) sums[a] += inner[a] * weights[Axis].value[j];
      sums[Axis + 1] += inner[0] * weights[Axis].slope[j];
    }
    return sums;
  }

  NEMBED_INLINE static void gather_lanes(const Batch& batch, int first, const float* nodes,
                                         Strides strides, float force_per_slope, Sums<float> out) {
    constexpr int W = lanes<float>;
    LanePointers corners;
    NEMBED_UNROLL
    for (int i = 0; i < W; ++i) corners[i] = nodes + batch.corner[first + i];
    Cubic weights[D];
    for (int axis = 0; axis < D; ++axis) weights[axis] = Cubic(load(&batch.place[axis][first]));
    const auto sums = read_lanes<D - 1>(corners, 0, strides, weights);
    float values[W], slopes[D][W];
    store(values, sums[0]);
    for (int axis = 0; axis < D; ++axis) store(slopes[axis], force_per_slope * sums[axis + 1]);
    const auto write = [&, n = Index(batch.first) + first](int count) {
      std::copy_n(values, count, out.value + n);
      for (int i = 0; i < count; ++i) {
        for (int axis = 0; axis < D; ++axis) out.force[(n + i) * D + axis] = slopes[axis][i];
      }
    };
    // The lanes past the end hold another piece's points.
    batch.count - first >= W ? write(W) : write(batch.count - first);
  }

  template <int Axis>
  NEMBED_INLINE static void add(Real* nodes, Strides strides, const Row (&weights)[D], Row row) {
    if constexpr (Axis == 0) {
      store(nodes, load_as<Row>(nodes) + row);
    } else {
      NEMBED_UNROLL
      for (int j = 0; j < P; ++j)
        add<Axis - 1>(nodes + j * strides[Axis], strides, weights, row * weights[Axis][j]);
    }
  }

  // Contracts axes 1 to Axis. Entry 0 is the value; entry a is its derivative along axis a.
  template <int Axis>
  NEMBED_INLINE static std::array<Row, Axis + 1> read(const Real* nodes, Strides strides,
                                                      const Weights (&weights)[D]) {
    if constexpr (Axis == 0) {
      return {load_as<Row>(nodes)};
    } else {
      std::array<Row, Axis + 1> rows{};
      NEMBED_UNROLL
      for (int j = 0; j < P; ++j) {
        const auto inner = read<Axis - 1>(nodes + j * strides[Axis], strides, weights);
        for (int a = 0; a < Axis; ++a) rows[a] += inner[a] * weights[Axis].value[j];
        rows[Axis] += inner[0] * weights[Axis].slope[j];
      }
      return rows;
    }
  }
};

}  // namespace

template <class Real, int D>
Splines<Real, D>::Splines(int order) {
  const auto use = [&]<int P>(Stencil<Real, D, P>) {
    spread = Stencil<Real, D, P>::spread;
    gather = Stencil<Real, D, P>::gather;
  };
  switch (order) {
    case 4:
      use(Stencil<Real, D, 4>{});
      break;
    case 6:
      use(Stencil<Real, D, 6>{});
      break;
    case 8:
      use(Stencil<Real, D, 8>{});
      break;
    case 12:
      use(Stencil<Real, D, 12>{});
      break;
    default:
      throw std::invalid_argument("the spline order must be 4, 6, 8 or 12");
  }
}

template struct Splines<float, 1>;
template struct Splines<float, 2>;
template struct Splines<float, 3>;
template struct Splines<double, 1>;
template struct Splines<double, 2>;
template struct Splines<double, 3>;

}  // namespace nembed
