// The bounding box of a set of points.
#pragma once

#include <cmath>
#include <limits>

#include "runtime/dimension.hpp"
#include "simd/vector.hpp"

namespace nembed {

template <class Real, int D>
struct Bounds {
  std::array<Real, D> low, high;

  Bounds() {
    low.fill(std::numeric_limits<Real>::infinity());
    high.fill(-std::numeric_limits<Real>::infinity());
  }

  void include(int axis, Real least, Real greatest) {
    low[axis] = std::min(low[axis], least);
    high[axis] = std::max(high[axis], greatest);
  }
};

// Throws if a coordinate is not finite, before anything can use it as an index.
template <class Real, int D>
Bounds<Real, D> bounds_of(Matrix<const Real> points) {
  using V = Vec<Real>;
  constexpr Index chunk = 4096;
  std::vector<Bounds<Real, D>> parts(chunk_count(points.rows, chunk));
  parallel_chunks(points.rows, chunk, [&](Index begin, Index end) {
    // D vectors hold a whole number of points, so each lane always sees the same axis.
    V low[D], high[D], poison[D] = {};
    for (int v = 0; v < D; ++v) {
      low[v] = high[v] =
          generate<V>([&](int i) { return points[begin][(v * lanes<Real> + i) % D]; });
    }
    Index row = begin;
    for (; row + lanes<Real> <= end; row += lanes<Real>) {
      for (int v = 0; v < D; ++v) {
        const V x = load(points[row] + v * lanes<Real>);
        low[v] = lane_min(low[v], x);
        high[v] = lane_max(high[v], x);
        poison[v] += x * 0;
      }
    }
    Bounds<Real, D> part;
    Real zero_if_finite = 0;
    for (int v = 0; v < D; ++v) {
      for (int i = 0; i < lanes<Real>; ++i)
        part.include((v * lanes<Real> + i) % D, low[v][i], high[v][i]);
      zero_if_finite += lane_sum(poison[v]);
    }
    for (; row < end; ++row) {
      for (int axis = 0; axis < D; ++axis) {
        part.include(axis, points[row][axis], points[row][axis]);
        zero_if_finite += points[row][axis] * 0;
      }
    }
    if (zero_if_finite != 0) throw std::domain_error("a point is not finite");
    parts[begin / chunk] = part;
  });
  Bounds<Real, D> all;
  for (const auto& part : parts) {
    for (int axis = 0; axis < D; ++axis) all.include(axis, part.low[axis], part.high[axis]);
  }
  return all;
}

}  // namespace nembed
