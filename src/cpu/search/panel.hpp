// The inner kernel of a matrix product: a tile of rows against a panel of columns.
#pragma once

#include "simd/vector.hpp"

namespace nembed {

// As many sums as the registers hold beside the operands.
constexpr int tile_rows = NEMBED_VECTOR_BYTES == 64 ? 8 : 6;
constexpr int panel_vectors = 2;
constexpr int panel_width = panel_vectors * lanes<float>;

// A word is a float, or these four features: from 0 to 127 in a tile, and signed in a panel.
using Int8x4 = std::int32_t;

// A panel stores word w of its column c at [w * panel_width + c].
constexpr Index place_in_panels(Index column, Index word, Index words) {
  return (column / panel_width * words + word) * panel_width + column % panel_width;
}

NEMBED_INLINE void multiply_add(Vec<float>& sum, float row, Vec<float> columns) {
  sum += row * columns;
}

// Every instruction set gives the same sums: two products fit into 16 bits.
NEMBED_INLINE void multiply_add(Vec<Int8x4>& sum, Int8x4 row, Vec<Int8x4> columns) {
  using V = Vec<Int8x4>;
  const V rows = splat<V>(row);
#if defined(__AVX512VNNI__)
  // GCC 12 moves the intrinsic's sum to another register and back at every use.
  asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(rows), "v"(columns));
#elif defined(__AVX2__)
  const __m256i pairs =
      _mm256_maddubs_epi16(std::bit_cast<__m256i>(rows), std::bit_cast<__m256i>(columns));
  sum += std::bit_cast<V>(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
#else
  using Halves = Vec<std::int16_t>;
  const auto a = std::bit_cast<Halves>(rows), b = std::bit_cast<Halves>(columns);
  const auto pairs = std::bit_cast<V>((a & 255) * (b << 8 >> 8) + (a >> 8) * (b >> 8));
  sum += (pairs << 16 >> 16) + (pairs >> 16);
#endif
}

// sums[r][c] += tile[r] . column c, where the tile's rows are `stride` apart.
template <class Word, int Height>
NEMBED_INLINE void add_tile_product(const Word* tile, Index stride, const Word* panel, Index words,
                                    Vec<Word> (&sums)[Height][panel_vectors]) {
  for (Index w = 0; w < words; ++w, panel += panel_width) {
    NEMBED_UNROLL
    for (int r = 0; r < Height; ++r) {
      NEMBED_UNROLL
      for (int v = 0; v < panel_vectors; ++v) {
        multiply_add(sums[r][v], tile[r * stride + w], load(panel + v * lanes<float>));
      }
    }
  }
}

struct Extent {
  float squared_length, largest;
};

// out = row - centre, where all three are padded with zeros to whole vectors.
NEMBED_INLINE Extent centre_row(const float* row, const float* centre, Index padded, float* out) {
  Vec<float> squares{}, largest{};
  for (Index f = 0; f < padded; f += lanes<float>) {
    const Vec<float> centred = load(row + f) - load(centre + f);
    store(out + f, centred);
    squares += centred * centred;
    largest = lane_max(largest, lane_max(centred, -centred));
  }
  return {lane_sum(squares), greatest_lane(largest)};
}

}  // namespace nembed
