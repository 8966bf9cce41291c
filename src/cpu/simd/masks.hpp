// The few operations on masks that vector extensions cannot express.
#pragma once

#include <array>
#include <bit>

#include "simd/vector.hpp"

#if defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace nembed {

template <class Mask>
NEMBED_INLINE bool any_lane(Mask mask) {
#if defined(__AVX512F__)
  return _mm512_movepi32_mask(std::bit_cast<__m512i>(mask)) != 0;
#elif defined(__AVX2__)
  return _mm256_movemask_ps(std::bit_cast<__m256>(mask)) != 0;
#elif defined(__aarch64__)
  return vmaxvq_u32(std::bit_cast<uint32x4_t>(mask)) != 0;
#else
  return fold_lanes(mask, [](auto a, auto b) { return a | b; }) != 0;
#endif
}

NEMBED_INLINE int count_at_most(float limit, Vec<float> scores) {
#if defined(__AVX512F__)
  return std::popcount(unsigned(_mm512_cmp_ps_mask(scores, _mm512_set1_ps(limit), _CMP_LE_OQ)));
#elif defined(__AVX2__)
  return std::popcount(unsigned(_mm256_movemask_ps(std::bit_cast<__m256>(scores <= limit))));
#else
  return -lane_sum(scores <= limit);
#endif
}

NEMBED_INLINE bool any_at_most(float limit, Vec<float> scores) {
#if defined(__AVX512F__)
  return _mm512_cmp_ps_mask(scores, _mm512_set1_ps(limit), _CMP_LE_OQ) != 0;
#else
  return any_lane(scores <= limit);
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
#elif defined(__aarch64__)
  static constexpr auto kept_bytes = [] {
    std::array<std::array<std::uint8_t, 16>, 16> table{};
    for (int mask = 0; mask < 16; ++mask) {
      for (int byte = 0, to = 0; byte < 16; ++byte) {
        if (mask >> byte / 4 & 1) table[mask][to++] = byte;
      }
    }
    return table;
  }();
  // One sum gives the mask in its low four bits, and the count above them.
  const Vec<Id> keep = (scores <= limit) & Vec<Id>{16 + 1, 16 + 2, 16 + 4, 16 + 8};
  const int sum = vaddvq_s32(std::bit_cast<int32x4_t>(keep));
  const uint8x16_t from = vld1q_u8(kept_bytes[sum & 15].data());
  store(kept_scores,
        std::bit_cast<Vec<float>>(vqtbl1q_u8(std::bit_cast<uint8x16_t>(scores), from)));
  store(kept_ids, std::bit_cast<Vec<Id>>(vqtbl1q_u8(std::bit_cast<uint8x16_t>(ids), from)));
  return sum >> 4;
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
