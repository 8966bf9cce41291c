// The innermost step of the pairwise sums. KIND is 0 for the Gaussian, 1 for the Cauchy kernel and
// 2 for UMAP's.
#pragma once

#include "common.cuh"

using Real = REAL;

// As in include/nembed/field.hpp. The other kernels ignore it.
struct UmapKernel {
  Real a, b, core;
};

template <class Total>
struct PairSums {
  Total value = 0, force[DIM] = {};

  DEVICE void add(const Real* target, const Real* source, Real weight, UmapKernel umap = {}) {
    Real squared = 0;
    for (int a = 0; a < DIM; ++a) squared += (target[a] - source[a]) * (target[a] - source[a]);
    Real term, strength;
    if (KIND == 2) {
      const Real rim = umap.core * umap.core, inside = greater(squared, rim * Real(1e-8));
      const Real outside = greater(inside, rim), both = sqrt(inside) * sqrt(outside);
      const Real power = umap.a * pow(outside, umap.b);
      strength = weight * umap.b / (both * (1 + power));
      term = weight * log1p(1 / power) + (inside < rim ? 2 * strength * (both - inside) : 0);
    } else {
      const Real near = KIND == 0 ? exp(-squared) : 1 / (1 + squared);
      term = weight * near;
      strength = KIND == 0 ? term : term * near;
    }
    value += term;
    for (int a = 0; a < DIM; ++a) force[a] += strength * (target[a] - source[a]);
  }

  DEVICE void write(Index n, Real* values, Real* forces) const {
    values[n] = Real(value);
    for (int a = 0; a < DIM; ++a) forces[n * DIM + a] = Real(force[a]);
  }
};
