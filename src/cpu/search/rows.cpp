#include "nembed/rows.hpp"

#include <cmath>
#include <limits>

#include "simd/vector.hpp"

namespace nembed {
namespace {

template <class T>
NEMBED_INLINE T number(T value) {
  return value;
}

// By masks, so that loops over halves vectorise.
NEMBED_INLINE float number(Half half) {
  const std::int32_t size = half.bits & 0x7fff, sign = (half.bits & 0x8000) << 16;
  const std::int32_t is_small = -(size < 0x400), is_special = -(size >= 0x7c00);
  const std::int32_t normal = (size << 13) + (112 << 23) + (is_special & 112 << 23);
  const auto small = std::bit_cast<std::int32_t>(float(size) * 0x1p-24f);
  return std::bit_cast<float>(sign | (small & is_small) | (normal & ~is_small));
}

// The narrowest floating type that holds a T.
template <class T>
using Wide = std::conditional_t<sizeof(T) <= 2 || std::is_same_v<T, float>, float, double>;

// As integers, magnitudes keep their order, and infinity and NaN come last.
template <class T>
std::int64_t largest_bits(const T* values, Index count) {
  using Bits = std::conditional_t<sizeof(Wide<T>) == 4, std::int32_t, std::int64_t>;
  Bits largest = 0;
  for (Index i = 0; i < count; ++i) {
    const auto bits = std::bit_cast<Bits>(Wide<T>(number(values[i])));
    largest = std::max<Bits>(largest, bits & std::numeric_limits<Bits>::max());
  }
  return std::bit_cast<std::int64_t>(double(std::bit_cast<Wide<T>>(largest)));
}

template <class Real>
NEMBED_INLINE float within_range(Real value) {
  return float(lane_min(lane_max(value, Real(-Rows::farthest)), Real(Rows::farthest)));
}

template <class T>
void read_euclidean(const T* __restrict values, Index count, double factor, const double* origin,
                    float* __restrict out) {
  const auto scale = [&](auto by) {
    for (Index f = 0; f < count; ++f) out[f] = within_range(by * number(values[f]));
  };
  if (origin) {
    for (Index f = 0; f < count; ++f) out[f] = within_range(factor * number(values[f]) - origin[f]);
  } else if (factor > 1e-37 && factor < 1e37) {
    scale(Wide<T>(factor));
  } else {
    scale(factor);
  }
}

template <class T>
void read_euclidean(const T* __restrict values, Index count, double factor, const double*,
                    double* __restrict out) {
  // Sums of squares then stay below the greatest rank, so they still count the clipped entries.
  for (Index f = 0; f < count; ++f)
    out[f] = lane_min(lane_max(factor * number(values[f]), -0x1p480), 0x1p480);
}

// Each row at a scale of its own, which its direction does not depend on. Taking the first entry
// off keeps the digits of a correlation.
template <class T, class Real>
void read_direction(const T* __restrict values, Index count, bool shift, Real* __restrict out) {
  using Work = std::common_type_t<Wide<T>, Real>;
  constexpr int limit = std::numeric_limits<Work>::max_exponent - 2;
  int exponent;
  std::frexp(std::bit_cast<double>(largest_bits(values, count)), &exponent);
  const auto factor = Work(std::ldexp(1.0, std::clamp(-exponent, -limit, limit)));
  const Work first = shift ? factor * number(values[0]) : 0;
  for (Index f = 0; f < count; ++f) out[f] = Real(factor * number(values[f]) - first);
}

template <class Real>
void move_to_columns(Real* row, const Id* columns, Index count, Index width) {
  std::fill(row + count, row + width, Real(0));
  for (Index i = count - 1; i >= 0; --i) row[columns[i]] = std::exchange(row[i], 0);
}

template <class Real, class Term>
Real sum_of(const Real* row, Index count, const Term& term) {
  Vec<Real> sums{};
  Index f = 0;
  for (; f + lanes<Real> <= count; f += lanes<Real>) sums += term(load(row + f));
  Real total = lane_sum(sums);
  for (; f < count; ++f) total += term(row[f]);
  return total;
}

NEMBED_INLINE float rounded(float value) { return value; }
NEMBED_INLINE double rounded(double value) {
  return std::bit_cast<double>((std::bit_cast<std::int64_t>(value) + 128) & -256);
}

template <class Real>
void normalize(Real* row, Index count, bool centre) {
  const Real mean = centre ? sum_of(row, count, [](auto x) { return x; }) / Real(count) : 0;
  const Real squared = sum_of(row, count, [&](auto x) { return (x - mean) * (x - mean); });
  if (squared > 0) {
    const Real factor = 1 / std::sqrt(squared);
    for (Index f = 0; f < count; ++f) row[f] = rounded((row[f] - mean) * factor);
    return;
  }
  // At the centre of the sphere, a row without a direction would be everyone's nearest. It gets a
  // fixed one, unrelated to any data.
  const Real size = 1 / std::sqrt(Real(count));
  for (Index f = 0; f < count; ++f) {
    row[f] = std::popcount((f + 1) * 0x9E3779B97F4A7C15u) & 1 ? size : -size;
  }
}

template <class Real>
void read_row(const Rows& rows, Index row, Real* out) {
  const auto& [values, size, cols, starts, columns, metric, factor, origin] = rows;
  const Index first = starts ? starts[row] : row * cols;
  const Index count = starts ? starts[row + 1] - first : cols;
  std::visit(
      [&](auto all) {
        if (rows.metric == Metric::euclidean) {
          read_euclidean(all + first, count, rows.factor, rows.starts ? nullptr : rows.origin, out);
        } else {
          read_direction(all + first, count, rows.metric == Metric::correlation && !rows.starts,
                         out);
        }
      },
      values);
  if (starts) move_to_columns(out, columns + first, count, cols);
  if (metric != Metric::euclidean) normalize(out, cols, metric == Metric::correlation);
}

}  // namespace

double largest_magnitude(Values values, Index count) {
  constexpr Index chunk = 1 << 16;
  std::vector<std::int64_t> parts(chunk_count(count, chunk) + 1, 0);
  parallel_chunks(count, chunk, [&](Index begin, Index end) {
    parts[begin / chunk] =
        std::visit([&](auto all) { return largest_bits(all + begin, end - begin); }, values);
  });
  return std::bit_cast<double>(*std::max_element(parts.begin(), parts.end()));
}

void Rows::read(Index row, float* out) const { read_row(*this, row, out); }
void Rows::read(Index row, double* out) const { read_row(*this, row, out); }

std::span<const std::byte> Rows::memory_of(Index row) const {
  const Index first = starts ? starts[row] : row * cols;
  const Index end = starts ? starts[row + 1] : first + cols;
  return std::visit([&](auto all) { return std::as_bytes(std::span(all + first, all + end)); },
                    values);
}

}  // namespace nembed
