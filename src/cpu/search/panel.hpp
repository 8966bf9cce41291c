// The inner kernel of a matrix product: a tile of rows against a panel of columns.
#pragma once

#include "simd/vector.hpp"

#if defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace nembed {

// As many sums as the registers hold beside the operands.
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int tile_rows = 8;
#else
constexpr int tile_rows = 6;
#endif
constexpr int panel_vectors = 2;
constexpr int panel_width = panel_vectors * lanes<float>;

// A word is a float, or these four features: from 0 to 127 in a tile, and signed in a panel.
using Int8x4 = std::int32_t;
// Against entries within 63 of 0, a tile may hold any bytes less this.
#if defined(__aarch64__)
constexpr int byte_shift = 128;
#else
constexpr int byte_shift = 0;
#endif

// A panel stores word w of its column c at [w * panel_width + c].
constexpr Index place_in_panels(Index column, Index word, Index words) {
  return (column / panel_width * words + word) * panel_width + column % panel_width;
}

NEMBED_INLINE void multiply_add(Vec<float>& sum, float row, Vec<float> columns) {
  sum += row * columns;
}

// Of each word's two signed numbers of 16 bits.
NEMBED_INLINE Vec<Int8x4> sums_of_halves(Vec<Int8x4> pairs) {
#if defined(__AVX512BW__)
  return std::bit_cast<Vec<Int8x4>>(
      _mm512_madd_epi16(std::bit_cast<__m512i>(pairs), _mm512_set1_epi16(1)));
#elif defined(__AVX2__)
  return std::bit_cast<Vec<Int8x4>>(
      _mm256_madd_epi16(std::bit_cast<__m256i>(pairs), _mm256_set1_epi16(1)));
#else
  return (pairs << 16 >> 16) + (pairs >> 16);
#endif
}

// Every instruction set gives the same sums: two products fit into 16 bits. A file that uses
// this belongs among the int8_sources of CMakeLists.txt.
NEMBED_INLINE void multiply_add(Vec<Int8x4>& sum, Int8x4 row, Vec<Int8x4> columns) {
  using V = Vec<Int8x4>;
  const V rows = splat<V>(row);
#if defined(__AVX512VNNI__)
  // GCC 12 moves the intrinsic's sum to another register and back at every use.
  // And it leaves an operand that is part of an array in memory.
  V held = sum;
  asm("vpdpbusd %2, %1, %0" : "+v"(held) : "v"(rows), "v"(columns));
  sum = held;
#elif defined(__AVX512BW__)
  const __m512i pairs =
      _mm512_maddubs_epi16(std::bit_cast<__m512i>(rows), std::bit_cast<__m512i>(columns));
  sum += sums_of_halves(std::bit_cast<V>(pairs));
#elif defined(__AVX2__)
  const __m256i pairs =
      _mm256_maddubs_epi16(std::bit_cast<__m256i>(rows), std::bit_cast<__m256i>(columns));
  sum += sums_of_halves(std::bit_cast<V>(pairs));
#elif defined(__aarch64__)
  const auto a = std::bit_cast<int8x16_t>(rows), b = std::bit_cast<int8x16_t>(columns);
#if defined(__ARM_FEATURE_DOTPROD)
  sum = vdotq_s32(sum, a, b);
#else
  sum = vpadalq_s16(sum, vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b)));
#endif
#else
  using Halves = Vec<std::int16_t>;
  const auto a = std::bit_cast<Halves>(rows), b = std::bit_cast<Halves>(columns);
  const auto pairs = std::bit_cast<V>((a & 255) * (b << 8 >> 8) + (a >> 8 & 255) * (b >> 8));
  sum += sums_of_halves(pairs);
#endif
}

#if defined(__aarch64__)
// NEON multiplies by one lane of a register, so one load serves four words of a row.
template <int Lane, class V>
NEMBED_INLINE void multiply_add_lane(V& sum, V row, V columns) {
#if defined(__ARM_FEATURE_DOTPROD)
  if constexpr (std::is_same_v<Scalar<V>, Int8x4>) {
    sum = vdotq_laneq_s32(sum, std::bit_cast<int8x16_t>(columns), std::bit_cast<int8x16_t>(row),
                          Lane);
    return;
  }
#endif
  multiply_add(sum, row[Lane], columns);
}

template <int Lane = 0, class V, int Height>
NEMBED_INLINE void add_four_words(const V (&rows)[Height], const Scalar<V>* panel,
                                  V (&sums)[Height][panel_vectors]) {
  NEMBED_UNROLL
  for (int v = 0; v < panel_vectors; ++v) {
    const V columns = load(panel + v * lanes<float>);
    NEMBED_UNROLL
    for (int r = 0; r < Height; ++r) multiply_add_lane<Lane>(sums[r][v], rows[r], columns);
  }
  if constexpr (Lane < 3) add_four_words<Lane + 1>(rows, panel + panel_width, sums);
}
#endif

// sums[r][c] += tile[r] . column c, where the tile's rows are `stride` apart.
template <class Word, int Height>
NEMBED_INLINE void add_tile_product(const Word* tile, Index stride, const Word* panel, Index words,
                                    Vec<Word> (&sums)[Height][panel_vectors]) {
#if defined(__aarch64__)
  for (; words >= 4; words -= 4, tile += 4, panel += 4 * panel_width) {
    Vec<Word> rows[Height];
    NEMBED_UNROLL
    for (int r = 0; r < Height; ++r) rows[r] = load(tile + r * stride);
    add_four_words(rows, panel, sums);
  }
#endif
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

// Without VNNI, x86 widens each pair of products by a second multiplication. Sums in 16 bits spare
// that. They may wrap on the way, so long as each half of a word's sum ends within 16 bits.
#if defined(__AVX2__) && !defined(__AVX512VNNI__)
constexpr bool short_sums_pay = true;

// As add_tile_product, but each of `sums` starts as two numbers of 16 bits: one for the first two
// features of the words, and one for the last two.
template <int Height>
NEMBED_INLINE void add_short_tile_product(const Int8x4* tile, Index stride, const Int8x4* panel,
                                          Index words, Vec<Int8x4> (&sums)[Height][panel_vectors]) {
  using V = Vec<Int8x4>;
  for (Index w = 0; w < words; ++w, panel += panel_width) {
    NEMBED_UNROLL
    for (int r = 0; r < Height; ++r) {
      NEMBED_UNROLL
      for (int v = 0; v < panel_vectors; ++v) {
        const V rows = splat<V>(tile[r * stride + w]), columns = load(panel + v * lanes<float>);
        V held = sums[r][v];
        // In one piece, or GCC makes all the products first and runs out of registers.
        V pairs;
        asm("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
            : "+v"(held), "=&v"(pairs)
            : "v"(rows), "v"(columns));
        sums[r][v] = held;
      }
    }
  }
  NEMBED_UNROLL
  for (int r = 0; r < Height; ++r) {
    NEMBED_UNROLL
    for (int v = 0; v < panel_vectors; ++v) sums[r][v] = sums_of_halves(sums[r][v]);
  }
}
#else
constexpr bool short_sums_pay = false;
template <int Height, class... Arguments>
void add_short_tile_product(Arguments&&...);
#endif

// Of the first `rows` rows of a tile, at most `columns` products.
NEMBED_INLINE void copy_products(const float (&products)[tile_rows][panel_width], Index rows,
                                 Index columns, float* out, Index stride) {
  for (Index r = 0; r < rows; ++r) {
    if (columns >= panel_width) {
      std::memcpy(out + r * stride, products[r], sizeof products[r]);
    } else {
      std::copy_n(products[r], columns, out + r * stride);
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
