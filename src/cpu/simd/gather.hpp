// Reads a few consecutive floats for each lane. Ordinary loads beat the gather instructions, the
// more so as one load fetches several vectors' worth. No shuffle here leaves its group of four
// lanes, which costs several times as much on AVX2.
#pragma once

#include "simd/vector.hpp"

namespace nembed {

using LanePointers = const float * [lanes<float>];

// In each group of four lanes, those numbered A to D of that group in x followed by that in y.
template <int A, int B, int C, int D>
NEMBED_INLINE Vec<float> within_quads(Vec<float> x, Vec<float> y) {
  constexpr int W = lanes<float>;
  return [&]<int... I>(std::integer_sequence<int, I...>) {
    constexpr int from[] = {A, B, C, D};
    return __builtin_shufflevector(x, y, (I / 4 * 4 + from[I % 4] % 4 + from[I % 4] / 4 * W)...);
  }(std::make_integer_sequence<int, W>{});
}

// at[k][lane] = rows[lane][k] for k < 2.
NEMBED_INLINE void gather_two(const LanePointers& rows, Vec<float>* at) {
  const auto pairs = [&](int first) {
    const auto pair = [&](int i) { return load_as<double>(rows[first + i / 2 * 4 + i % 2]); };
#if NEMBED_VECTOR_BYTES == 32
    // A broadcast is only a load, and any port can blend.
    const auto every = [&](int i) { return _mm256_set1_pd(pair(i)); };
    return _mm256_castpd_ps(_mm256_blend_pd(_mm256_blend_pd(every(0), every(1), 2),
                                            _mm256_blend_pd(every(2), every(3), 8), 12));
#else
    return std::bit_cast<Vec<float>>(generate<Vec<double>>(pair));
#endif
  };
  const Vec<float> low = pairs(0), high = pairs(2);
  at[0] = within_quads<0, 2, 4, 6>(low, high);
  at[1] = within_quads<1, 3, 5, 7>(low, high);
}

// Four floats each of the rows 0, 4, 8, ...
template <int Count = lanes<float>>
NEMBED_INLINE auto quads(const float* const* rows, Index offset) {
  if constexpr (Count == 4) {
    return load_as<Vec<float, 4>>(*rows + offset);
  } else {
    return pick_lanes<Count, 0, 1>(quads<Count / 2>(rows, offset),
                                   quads<Count / 2>(rows + Count / 2, offset));
  }
}

// at[k][lane] = rows[lane][offset + k] for k < 4.
NEMBED_INLINE void gather_four(const LanePointers& rows, Index offset, Vec<float>* at) {
  const auto a = quads(rows, offset), b = quads(rows + 1, offset), c = quads(rows + 2, offset),
             d = quads(rows + 3, offset);
  const auto ab = within_quads<0, 4, 1, 5>(a, b), cd = within_quads<0, 4, 1, 5>(c, d);
  const auto ab_high = within_quads<2, 6, 3, 7>(a, b), cd_high = within_quads<2, 6, 3, 7>(c, d);
  at[0] = within_quads<0, 1, 4, 5>(ab, cd);
  at[1] = within_quads<2, 3, 6, 7>(ab, cd);
  at[2] = within_quads<0, 1, 4, 5>(ab_high, cd_high);
  at[3] = within_quads<2, 3, 6, 7>(ab_high, cd_high);
}

}  // namespace nembed
