// How an inverted-file index holds a row: as its offset from a list's centre, in floats or in int8.
#pragma once

#include <cmath>

#include "search/panel.hpp"

namespace nembed {

NEMBED_INLINE auto low_bytes(Vec<std::uint32_t> numbers) {
  const auto bytes = std::bit_cast<Vec<std::uint8_t>>(numbers);
#if defined(__AVX512F__)
  return _mm512_maskz_cvtepi32_epi8(0xffff, std::bit_cast<__m512i>(bytes));
#else
  return pick_lanes<lanes<float>, 0, 4>(bytes, bytes);
#endif
}

struct Code {
  float squared_length, step;
};

struct FloatResiduals {
  using Word = float;
  static constexpr bool quantized = false;

  static Index words(Index features) { return features; }
  static Index stride(Index padded) { return padded; }

  // `row` and `centre` are padded with zeros to whole vectors, and `spare` is as long.
  template <bool IsPoint>
  static NEMBED_INLINE Code encode(const float* row, const float* centre, Index features, float*,
                                   Word* out) {
    return {centre_row(row, centre, round_up(features, lanes<float>), out).squared_length, 1};
  }

  static Word bias(const Word*, Index) { return 0; }

  template <int Height>
  static NEMBED_INLINE void add_products(const Word* tile, Index stride, const Word* panel,
                                         Index words, Vec<Word> (&sums)[Height][panel_vectors]) {
    add_tile_product(tile, stride, panel, words, sums);
  }
};

// Rows of few features have bounded lengths too, so that no product of two passes 2^15, and `Short`
// can sum in 16 bits. Every processor rounds them alike, and so finds the same candidates.
template <bool Short>
struct ByteResiduals {
  using Word = Int8x4;
  static constexpr bool quantized = true;
  // Rounding so many features adds at most 8 to a length, and (152 + 8) (196 + 8) < 2^15.
  static constexpr Index most_short_features = 256;
  static constexpr float longest_query = 152, longest_point = 196;
  static constexpr int query_levels = 63, query_zero = 64, point_levels = 127;

  static Index words(Index features) { return chunk_count(features, 4); }
  static Index stride(Index padded) { return padded / 4; }

  template <bool IsPoint>
  static NEMBED_INLINE Code encode(const float* row, const float* centre, Index features,
                                   float* spare, Word* out) {
    constexpr int W = lanes<float>;
    using Bits = Vec<std::uint32_t>;
    constexpr float levels = IsPoint ? point_levels : query_levels;
    const Index padded = round_up(features, W);
    const Extent extent = centre_row(row, centre, padded, spare);
    float range = std::max(extent.largest, 1e-30f);
    if (features <= most_short_features) {
      constexpr float longest = IsPoint ? longest_point : longest_query;
      range = std::max(range, std::sqrt(extent.squared_length) * (levels / longest));
    }
    // Adding 2^23 leaves a number's nearest integer in its low bits.
    const float inverse = levels / range, shift = 0x1p23f + (IsPoint ? 256 : query_zero);
    const auto bytes_at = [&](Index f) {
      return std::bit_cast<Bits>(load(spare + f) * inverse + shift) & 255;
    };
    // Any order of the features serves, so a word takes one lane of each of four vectors.
    Index f = 0;
    for (; f + 4 * W <= features; f += 4 * W) {
      const Bits packed = bytes_at(f) | bytes_at(f + W) << 8 | bytes_at(f + 2 * W) << 16 |
                          bytes_at(f + 3 * W) << 24;
      store(out + f / 4, std::bit_cast<Vec<Word>>(packed));
    }
    for (; f < padded; f += W) {
      const auto bytes = low_bytes(bytes_at(f));
      std::memcpy(out + f / 4, &bytes, W);
    }
    return {extent.squared_length, range * (1 / levels)};
  }

  // What a point's sums start from, to take the queries' zero out of its products.
  static Word bias(const Word* point, Index words) {
    int first = 0, last = 0;
    for (Index w = 0; w < words; ++w) {
      first += std::int8_t(point[w]) + std::int8_t(point[w] >> 8);
      last += std::int8_t(point[w] >> 16) + std::int8_t(point[w] >> 24);
    }
    if constexpr (Short) return (-query_zero * first & 0xffff) | (-query_zero * last << 16);
    return -query_zero * (first + last);
  }

  template <int Height>
  static NEMBED_INLINE void add_products(const Word* tile, Index stride, const Word* panel,
                                         Index words, Vec<Word> (&sums)[Height][panel_vectors]) {
    if constexpr (Short) {
      add_short_tile_product<Height>(tile, stride, panel, words, sums);
    } else {
      add_tile_product(tile, stride, panel, words, sums);
    }
  }
};

}  // namespace nembed
