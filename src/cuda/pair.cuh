// The innermost step of the pairwise sums. KIND is 0 for the Gaussian and 1 for the Cauchy kernel.
#pragma once

#include "common.cuh"

using Real = REAL;

template <class Total>
struct PairSums {
  Total value = 0, force[DIM] = {};

  DEVICE void add(const Real* target, const Real* source, Real weight) {
    Real squared = 0;
    for (int a = 0; a < DIM; ++a) squared += (target[a] - source[a]) * (target[a] - source[a]);
    const Real near = KIND == 0 ? exp(-squared) : 1 / (1 + squared), term = weight * near;
    const Real strength = KIND == 0 ? term : term * near;
    value += term;
    for (int a = 0; a < DIM; ++a) force[a] += strength * (target[a] - source[a]);
  }

  DEVICE void write(Index n, Real* values, Real* forces) const {
    values[n] = Real(value);
    for (int a = 0; a < DIM; ++a) forces[n * DIM + a] = Real(force[a]);
  }
};
