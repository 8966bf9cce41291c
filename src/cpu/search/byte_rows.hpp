// Rows of bytes, such as images, are multiplied and compared as integers: exactly, and several
// times as fast as floats.
#pragma once

#include "nembed/rows.hpp"
#include "simd/vector.hpp"

namespace nembed {

// The rows where they lie, if they are dense and Euclidean values of type T, and else null.
template <class T>
const T* plain_values(const Rows& rows) {
  const auto* values = std::get_if<const T*>(&rows.values);
  return values && !rows.starts && rows.metric == Metric::euclidean ? *values : nullptr;
}

// Null also unless float(rows.factor) times them is what `read` gives, short of its clipping.
inline const float* scalable_floats(const Rows& rows) {
  const bool can_scale = !rows.origin && rows.factor > 1e-37 && rows.factor < 1e37;
  return can_scale ? plain_values<float>(rows) : nullptr;
}

// Null also if a sum of squares could pass 2^31, or if `read` could hold an entry within range.
inline const std::uint8_t* plain_bytes(const Rows& rows) {
  const bool fits =
      rows.cols >= 64 && rows.cols <= 1 << 15 && rows.factor > 0x1p-40 && rows.factor < 0x1p40;
  return fits ? plain_values<std::uint8_t>(rows) : nullptr;
}

// As to_basis, unless the data is no plain bytes or the basis does not lie on its grid.
bool bytes_to_basis(const Rows& data, const float* centre, Matrix<const float> basis, float* out,
                    float* squared_lengths);

}  // namespace nembed
