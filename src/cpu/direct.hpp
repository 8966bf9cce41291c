// The innermost loop of every pairwise sum.
#pragma once

#include <array>

#include "simd_math.hpp"

namespace nembed {

// S and the force, one pair to a lane.
template <class Real, int D>
struct PairSums {
  using V = Vec<Real>;
  V value{};
  V force[D] = {};

  NEMBED_INLINE static V squared_length(const V (&difference)[D]) {
    V sum = difference[0] * difference[0];
    for (int axis = 1; axis < D; ++axis) sum += difference[axis] * difference[axis];
    return sum;
  }

  // `difference` is target minus source.
  template <class Weight>
  NEMBED_INLINE void add(const V (&difference)[D], V squared_distance, Weight weight) {
    const V term = weight * exp_minus(squared_distance);
    value += term;
    for (int axis = 0; axis < D; ++axis) force[axis] += term * difference[axis];
  }
};

// Adds the sums at one target. Sources come as D columns of coordinates, `stride` apart; they and
// their weights are padded to whole vectors, with weights of zero.
template <class Real, int D>
NEMBED_INLINE void add_direct_sums(const Real* target, const Real* columns, Index stride,
                                   const Real* weights, Index count, Real& value, Real* force) {
  PairSums<Real, D> sums;
  for (Index m = 0; m < count; m += lanes<Real>) {
    Vec<Real> difference[D];
    for (int axis = 0; axis < D; ++axis) {
      difference[axis] = target[axis] - load(columns + axis * stride + m);
    }
    sums.add(difference, sums.squared_length(difference), load(weights + m));
  }
  value += lane_sum(sums.value);
  for (int axis = 0; axis < D; ++axis) force[axis] += lane_sum(sums.force[axis]);
}

}  // namespace nembed
