// The few operations on masks that vector extensions cannot express.
#pragma once

#include <array>
#include <bit>

#include "simd/vector.hpp"

namespace nembed {

template <class Mask>
NEMBED_INLINE bool any_lane(Mask mask) {
#if defined(__AVX512F__)
  return _mm512_movepi32_mask(std::bit_cast<__m512i>(mask)) != 0;
#elif defined(__AVX2__)
  return _mm256_movemask_ps(std::bit_cast<__m256>(mask)) != 0;
#else
  return fold_lanes(mask, [](auto a, auto b) { return a | b; }) != 0;
#endif
}

// Writes the lanes whose score is at most `limit` side by side, and returns their number. It may
// write a whole vector, whatever it keeps.
NEMBED_INLINE int keep_at_most(float limit, Vec<float> scores, Vec<Id> ids, float* kept_scores,
                               Id* kept_ids) {
#if defined(__AVX512F__)
  const __mmask16 mask = _mm512_cmp_ps_mask(scores, _mm512_set1_ps(limit), _CMP_LE_OQ);
  // Merging into the source avoids a false dependency on AMD processors.
  _mm512_storeu_ps(kept_scores, _mm512_mask_compress_ps(scores, mask, scores));
  const auto id_bits = std::bit_cast<__m512i>(ids);
  _mm512_storeu_si512(kept_ids, _mm512_mask_compress_epi32(id_bits, mask, id_bits));
  return std::popcount(unsigned(mask));
#elif defined(__AVX2__)
  static constexpr auto set_bits = [] {
    std::array<std::uint64_t, 256> table{};
    for (int mask = 0; mask < 256; ++mask) {
      for (int bit = 7; bit >= 0; --bit) {
        if (mask >> bit & 1) table[mask] = table[mask] << 8 | bit;
      }
    }
    return table;
  }();
  const unsigned mask = _mm256_movemask_ps(std::bit_cast<__m256>(scores <= limit));
  const __m256i from = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(set_bits[mask]));
  store(kept_scores, std::bit_cast<Vec<float>>(_mm256_permutevar8x32_ps(scores, from)));
  store(kept_ids,
        std::bit_cast<Vec<Id>>(_mm256_permutevar8x32_epi32(std::bit_cast<__m256i>(ids), from)));
  return std::popcount(mask);
#else
  const Vec<Id> keep = scores <= limit;
  int count = 0;
  if (!any_lane(keep)) return count;
  for (int lane = 0; lane < lanes<float>; ++lane) {
    kept_scores[count] = scores[lane];
    kept_ids[count] = ids[lane];
    count -= keep[lane];
  }
  return count;
#endif
}

}  // namespace nembed
