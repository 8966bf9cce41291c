// The user's data, read where it lies and in its own type, so that it is never copied whole.
#pragma once

#include <span>
#include <variant>

#include "nembed/matrix.hpp"

namespace nembed {

// An IEEE number of 16 bits.
struct Half {
  std::uint16_t bits;
};

using Values = std::variant<const std::uint8_t*, const std::int8_t*, const std::uint16_t*,
                            const std::int16_t*, const std::int32_t*, const std::int64_t*,
                            const Half*, const float*, const double*>;

// The largest absolute value; not finite if any entry is not.
double largest_magnitude(Values values, Index count);

enum class Metric { euclidean, cosine, correlation };

// Feature vectors, read as floats whose Euclidean distances have the order of the metric's.
struct Rows {
  Values values;
  Index rows, cols;
  // For compressed sparse rows, whose columns must rise.
  const Index* starts = nullptr;
  const Id* columns = nullptr;

  Metric metric = Metric::euclidean;
  // A Euclidean row is  factor x - origin;  sparse rows take no origin. The others get length 1.
  double factor = 1;
  const double* origin = nullptr;

  // Entries are held within this, so that squared distances stay finite.
  static constexpr float farthest = 0x1p52f;

  void read(Index row, float* out) const;
  // In full precision, which needs no origin. A direction is rounded to 44 bits, so that multiples
  // of a row read the same.
  void read(Index row, double* out) const;
  std::span<const std::byte> memory_of(Index row) const;
};

}  // namespace nembed
