// The exponential and the logarithm, on vectors and to the precision of their lanes.
#pragma once

#include <array>
#include <bit>
#include <limits>
#include <numbers>

#include "simd/vector.hpp"

namespace nembed {

// exp(-x) for x >= 0. Results near the least normal number become 0: denormals are slow.
template <class V>
NEMBED_INLINE V exp_minus(V x) {
  using Real = Scalar<V>;
  constexpr bool single = sizeof(Real) == 4;
  constexpr int mantissa = std::numeric_limits<Real>::digits - 1;
  constexpr int degree = single ? 6 : 12;
  constexpr Real cutoff = single ? 69 : 690;
  // Adding this leaves the nearest integer in the low bits.
  constexpr Real rounder = Real(3) * Real(Index{1} << (mantissa - 1));
  // ln 2 in two parts; the first has so few bits that its product with the exponent is exact.
  constexpr Real ln2_high = 0.693359375, ln2_low = -2.121944400546905827679e-4;
  static constexpr auto taylor = [] {
    std::array<Real, degree + 1> terms{};
    double term = 1;
    for (int k = 0; k <= degree; term /= -++k) terms[k] = Real(term);
    return terms;
  }();

  const V shifted = rounder - x * std::numbers::log2e_v<Real>;
  const V exponent = shifted - rounder;
  const V rest = (x + exponent * ln2_high) + exponent * ln2_low;
  V series = splat<V>(taylor[degree]);
  NEMBED_UNROLL
  for (int k = degree - 1; k >= 0; --k) series = series * rest + taylor[k];
  using Bits = Vec<std::make_unsigned_t<Scalar<MaskOf<V>>>, width_of<V>>;
  const Bits scaled = std::bit_cast<Bits>(series) + (std::bit_cast<Bits>(shifted) << mantissa);
  return x < cutoff ? std::bit_cast<V>(scaled) : V{};
}

// log(x) within 3e-7 for normal numbers above 0. The series is cut into parts that do not wait for
// one another.
NEMBED_INLINE Vec<float> log_of(Vec<float> x) {
  using V = Vec<float>;
  using Bits = Vec<std::int32_t>;
  const Bits bits = std::bit_cast<Bits>(x);
  const Bits exponent = (bits - std::bit_cast<std::int32_t>(0.70710678f)) & -(1 << 23);
  // x = 2^e (1 + u), with u from -0.293 to 0.414.
  const V u = std::bit_cast<V>(bits - exponent) - 1, u2 = u * u;
  const V whole = __builtin_convertvector(exponent, V) * (std::numbers::ln2_v<float> / (1 << 23));
  const V rest = (u * 0.20492572f - 0.24897764f) + u2 * (u * 0.11986413f - 0.18761735f);
  return (whole + u) + u2 * ((u * 0.33315544f - 0.50001486f) + u2 * rest);
}

}  // namespace nembed
