// The two ends of a sum on a dense grid. The caller convolves in between, by FFT.
#pragma once

#include "nembed/field.hpp"

namespace nembed {

// Nodes in row-major order, with the points' first axis innermost. A point in cell c along an axis
// touches nodes c to c + order - 1, and the cells begin at the origin.
struct Lattice {
  int order;
  double spacing;
  std::vector<Index> shape;
};

// Writes every node. Throws std::domain_error if a source lies outside the lattice.
template <class Real>
void spread(Sources<Real> sources, const Lattice& lattice, Real* nodes);

// The splines' interpolant of `nodes`. It has no sources of its own, and is infinite outside.
template <class Real>
std::unique_ptr<Field<Real>> make_lattice_field(const Lattice& lattice, const Real* nodes);

}  // namespace nembed
