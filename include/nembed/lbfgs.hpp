// L-BFGS whose initial matrix is diagonal, in four passes over memory a step. The formulas and the
// small matrices are those of python/nembed/_optimize/lbfgs.py.
#pragma once

#include "nembed/vectors.hpp"

namespace nembed {

struct LbfgsMemory {
  Vectors steps;           // by slot
  Matrix<double> inverse;  // -R^-1, with room for every slot
  double* curvatures;
  double scale;
};

struct Visit {
  Matrix<const float> points;
  const float *gradient, *stiffness;
};

// Writes a step, which `memory` must already list at `slot`, and its change of the gradient. It
// brings the rest of `memory` up to date. Returns the new scale.
double lbfgs_learn(LbfgsMemory memory, Index slot, Visit before, Visit after, float* step,
                   float* change);

void lbfgs_propose(LbfgsMemory memory, Vectors changes, Visit at, float* direction);

}  // namespace nembed
