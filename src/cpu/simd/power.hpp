// Base-2 logarithms and powers, for the kernels with a real exponent. In float they err by up to
// 2e-5, which is all that an optimiser can use; in double they are nearly exact.
#pragma once

#include <cmath>

#include "simd/math.hpp"

namespace nembed {

template <class V>
NEMBED_INLINE V square_root(V x) {
  for (int i = 0; i < width_of<V>; ++i) x[i] = std::sqrt(x[i]);
  return x;
}

// For normal numbers above 0.
template <class V>
NEMBED_INLINE V log2_of(V x) {
  using Real = Scalar<V>;
  using Bits = MaskOf<V>;
  constexpr int mantissa = std::numeric_limits<Real>::digits - 1;
  constexpr auto root_half = std::bit_cast<Scalar<Bits>>(std::numbers::sqrt2_v<Real> / 2);
  const Bits exponent = (std::bit_cast<Bits>(x) - root_half) >> mantissa;
  // x = 2^exponent (1 + u), with u from -0.293 to 0.414.
  const V u = std::bit_cast<V>(std::bit_cast<Bits>(x) - (exponent << mantissa)) - 1;
  const V whole =
      __builtin_convertvector(__builtin_convertvector(exponent, Vec<int, width_of<V>>), V);
  if constexpr (sizeof(Real) == 4) {
    const V u2 = u * u;
    return (whole + u * 1.4425216f) +
           u2 * ((u * 0.48822640f - 0.72040099f) + u2 * (u * 0.24239271f - 0.39246483f));
  } else {
    const V t = u / (2 + u);
    V series{};
    NEMBED_UNROLL
    for (int k = 15; k > 0; k -= 2) series = series * (t * t) + 2 * std::numbers::log2e / k;
    return whole + t * series;
  }
}

// For results that are normal numbers.
template <class V>
NEMBED_INLINE V exp2_of(V x) {
  if constexpr (sizeof(Scalar<V>) == 4) {
    using Bits = Vec<std::uint32_t>;
    constexpr float rounder = 3 << 22;  // adding it leaves the nearest integer in the low bits
    const V shifted = x + rounder, f = x - (shifted - rounder), f2 = f * f;
    const V series =
        (0.99999919f + f * 0.69312197f) + f2 * ((0.24024981f + f * 0.05591704f) + f2 * 0.00956051f);
    return std::bit_cast<V>(std::bit_cast<Bits>(series) + (std::bit_cast<Bits>(shifted) << 23));
  } else {
    return exp_minus(-std::numbers::ln2 * x);
  }
}

// Of a x^b, held within 2^-60 and 2^60 so that products with it stay finite.
template <class V>
NEMBED_INLINE V log2_of_power(Scalar<V> log2_a, Scalar<V> b, V x) {
  return lane_max(lane_min(log2_a + b * log2_of(x), splat<V>(60)), splat<V>(-60));
}

}  // namespace nembed
