// The innermost loop of every pairwise sum.
#pragma once

#include <array>

#include "nembed/field.hpp"
#include "simd/math.hpp"

namespace nembed {

// A kernel gives K, and the factor by which the force's terms differ from K (x - x_m).
struct Gaussian {
  template <class V>
  NEMBED_INLINE V operator()(V squared) const {
    return exp_minus(squared);
  }
  template <class V>
  NEMBED_INLINE Scalar<V> force_factor(V) const {
    return 1;
  }
};

struct Cauchy {
  bool moment;

  template <class V>
  NEMBED_INLINE V operator()(V squared) const {
    return 1 / (1 + squared);
  }
  template <class V>
  NEMBED_INLINE V force_factor(V kernel) const {
    return moment ? splat<V>(1) : kernel;
  }
};

template <class Body>
auto with_kernel(Kernel kernel, const Body& body) {
  return kernel == Kernel::gaussian ? body(Gaussian{})
                                    : body(Cauchy{kernel == Kernel::cauchy_moment});
}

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
  template <class K, class Weight>
  NEMBED_INLINE void add(K kernel, const V (&difference)[D], V squared_distance, Weight weight) {
    const V near = kernel(squared_distance), term = weight * near;
    const V strength = term * kernel.force_factor(near);
    value += term;
    for (int axis = 0; axis < D; ++axis) force[axis] += strength * difference[axis];
  }
};

// Adds the sums at one target. Sources come as D columns of coordinates, `stride` apart; they and
// their weights are padded to whole vectors, with weights of zero.
template <class Real, int D, class K>
NEMBED_INLINE void add_direct_sums(K kernel, const Real* target, const Real* columns, Index stride,
                                   const Real* weights, Index count, Real& value, Real* force) {
  PairSums<Real, D> sums;
  for (Index m = 0; m < count; m += lanes<Real>) {
    Vec<Real> difference[D];
    for (int axis = 0; axis < D; ++axis) {
      difference[axis] = target[axis] - load(columns + axis * stride + m);
    }
    sums.add(kernel, difference, sums.squared_length(difference), load(weights + m));
  }
  value += lane_sum(sums.value);
  for (int axis = 0; axis < D; ++axis) force[axis] += lane_sum(sums.force[axis]);
}

}  // namespace nembed
