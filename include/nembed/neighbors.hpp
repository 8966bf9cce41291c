// Nearest neighbours: reduce by PCA, probe an inverted-file index, then re-rank by true distance.
// Each query's result depends on that query alone, never on its batch.
#pragma once

#include "nembed/rows.hpp"

namespace nembed {

// out = (data - centre) basis^T, and the squared length of each row before the product. Rows of
// bytes are several times as fast if each axis holds only multiples of its largest entry over
// `basis_levels`.
constexpr int basis_levels = 63;
void to_basis(const Rows& data, const float* centre, Matrix<const float> basis, float* out,
              float* squared_lengths);

// Writes (entry - low) / step, if that is within the tolerance of a byte for every entry. Says so.
constexpr float byte_tolerance = 0x1p-13f;
bool round_to_bytes(const Rows& data, float low, float step, std::uint8_t* out);

// Each query's nearest points, nearest first and ties by number. Missing ones are -1 at infinity.
struct Nearest {
  Matrix<Id> ids;
  float* squared_distances;
};

// An inverted-file (IVF) index: one list of points for each centroid. Points are stored as
// residuals from their centroid, ready for a matrix product.
class IvfIndex {
 public:
  virtual ~IvfIndex() = default;

  // Searches the distinct lists probes[q] for row chosen[q] of `queries`; fastest with the nearest
  // list first. Negative probes are skipped.
  virtual void search(const Rows& queries, const Id* chosen, Matrix<const Id> probes,
                      Nearest out) const = 0;
};

// A point whose list is negative is left out. With `quantized`, residuals are stored as int8: a
// point's is rounded to 1/127 of its largest entry and a query's to 1/63, which scans several times
// as fast. Up to 256 features, steps are at least 1/196 and 1/152 of the residual's length.
// Lengths are not rounded.
std::unique_ptr<IvfIndex> make_ivf_index(const Rows& points, const Id* list_of_point,
                                         Matrix<const float> centres, bool quantized);

// The nearest among candidates[q] to row chosen[q] of `queries`. Negative candidates are skipped.
// Fastest when similar queries follow one another. The points must lie within `Rows::farthest`.
void rerank(const Rows& queries, const Id* chosen, const Rows& points, Matrix<const Id> candidates,
            Nearest out);

// The nearest among candidates whose distances are known.
void keep_nearest(Matrix<const Id> candidates, const float* squared_distances, Nearest out);

}  // namespace nembed
