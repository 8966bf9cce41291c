// One edge of the attraction, without vectors. Like descent.hpp, this includes nothing.
#pragma once

#ifndef NEMBED_SHARED
#define NEMBED_SHARED
#endif

namespace nembed {

template <class Real>
struct EdgeTerms {
  Real value, slope;  // f(d^2) and f'(d^2)
};

template <class Real>
NEMBED_SHARED EdgeTerms<Real> edge_terms(bool is_quadratic, Real a, Real b, Real softening,
                                         Real squared) {
  if (is_quadratic) return {squared, 1};
  if (a == 1 && b == 1 && softening == 0) return {Real(log(1 + squared)), 1 / (1 + squared)};
  const Real softened = squared + softening, power = a * Real(pow(softened, b));
  return {Real(log(1 + power)), b * power / (softened * (1 + power))};
}

}  // namespace nembed
