// Turns a map's dimension into a compile-time constant, and loops over ranges of that dimension.
#pragma once

#include <array>
#include <stdexcept>

#include "nembed/matrix.hpp"

namespace nembed {

constexpr Index max_fast_dimension = 3;

// Calls body.operator()<D>() with D = dimension.
template <class Body>
auto with_dimension(Index dimension, const Body& body) {
  if (dimension == 1) return body.template operator()<1>();
  if (dimension == 2) return body.template operator()<2>();
  if (dimension == 3) return body.template operator()<3>();
  throw std::invalid_argument("this kernel takes 1, 2 or 3 dimensions");
}

// For the kernels that take any dimension: D is 0 for one that is left to run time. Five is what
// topic models ask for.
template <class Body>
auto with_any_dimension(Index dimension, const Body& body) {
  if (dimension <= max_fast_dimension) return with_dimension(dimension, body);
  if (dimension == 5) return body.template operator()<5>();
  return body.template operator()<0>();
}

constexpr Index power(Index base, int exponent) {
  return exponent <= 0 ? 1 : base * power(base, exponent - 1);
}

// A place on an integer lattice.
template <int D>
using Key = std::array<std::int32_t, D>;

// Visits every key with low <= key <= high, the first axis fastest.
template <int D, class Visit>
void for_each_key(const Key<D>& low, const Key<D>& high, const Visit& visit) {
  for (Key<D> key = low;;) {
    visit(key);
    int axis = 0;
    for (; axis < D && key[axis] == high[axis]; ++axis) key[axis] = low[axis];
    if (axis == D) return;
    ++key[axis];
  }
}

}  // namespace nembed
