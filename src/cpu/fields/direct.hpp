// The innermost loop of every pairwise sum.
#pragma once

#include <array>
#include <cmath>

#include "nembed/field.hpp"
#include "simd/power.hpp"

namespace nembed {

// What a pair of the given weight adds to S, and to the force for each unit of x - x_m.
template <class V>
struct PairTerms {
  V value, strength;
};

struct Gaussian {
  template <class V, class Weight>
  NEMBED_INLINE PairTerms<V> operator()(V squared, Weight weight) const {
    const V term = weight * exp_minus(squared);
    return {term, term};
  }
};

struct Cauchy {
  bool moment;

  template <class V, class Weight>
  NEMBED_INLINE PairTerms<V> operator()(V squared, Weight weight) const {
    const V near = 1 / (1 + squared), term = weight * near;
    return {term, term * (moment ? splat<V>(1) : near)};
  }
};

template <class Real>
struct Umap {
  explicit Umap(UmapKernel given)
      : log2_a(Real(std::log2(given.a))),
        b(Real(given.b)),
        squared_core(Real(given.core * given.core)) {}

  template <class V, class Weight>
  NEMBED_INLINE PairTerms<V> operator()(V squared, Weight weight) const {
    const V log2_u = exponent(squared);
    return finish(squared, log2_u, exp2_of(log2_u), weight);
  }

  // The same in steps, around u = a d^(2b).
  template <class V>
  NEMBED_INLINE V exponent(V squared) const {
    return log2_of_power(log2_a, b, lane_max(squared, splat<V>(squared_core)));
  }

  template <class V, class Weight>
  NEMBED_INLINE PairTerms<V> finish(V squared, V log2_u, V u, Weight weight) const {
    // The lower bound gives the cone a tip without force. The upper keeps the product finite.
    const V inside = lane_min(lane_max(squared, splat<V>(squared_core * 1e-8f)), splat<V>(1e18f));
    // This is d core inside the core, and d^2 outside it.
    const V both = square_root(inside * lane_max(inside, splat<V>(squared_core)));
    const V strength = weight * b / (both * (1 + u));
    const V at_rim = std::numbers::ln2_v<Real> * (log2_of(1 + u) - log2_u);
    return {weight * at_rim + 2 * strength * (both - inside), strength};
  }

  Real log2_a, b, squared_core;
};

template <class Body>
auto with_kernel(Kernel kernel, const Body& body) {
  return kernel == Kernel::gaussian ? body(Gaussian{})
                                    : body(Cauchy{kernel == Kernel::cauchy_moment});
}

template <class Real, class Body>
auto with_any_kernel(AnyKernel kernel, const Body& body) {
  const auto* umap = std::get_if<UmapKernel>(&kernel);
  return umap ? body(Umap<Real>(*umap)) : with_kernel(std::get<Kernel>(kernel), body);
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
    const auto [term, strength] = kernel(squared_distance, weight);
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
