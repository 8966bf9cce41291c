// Nearest neighbours: project, search lists of nearby points, then measure the true distances.
// Each query's result depends on that query alone, never on its batch.
#pragma once

#include "nembed/matrix.hpp"

namespace nembed {

// The largest absolute value; not finite if any entry is not.
float largest_magnitude(Matrix<const float> data);

// out = (scale * data - centre) basis^T, and the squared length of each row before the product.
void project(Rows data, float scale, const float* centre, Matrix<const float> basis, float* out,
             float* squared_lengths);

// Each query's nearest points, nearest first and ties by number. Missing ones are -1 at infinity.
struct Nearest {
  Matrix<Id> ids;
  float* squared_distances;
};

// Points in lists, each stored relative to its centre and ready for a matrix product.
class ListIndex {
 public:
  // penalties[n] is added to every squared distance to point n; it must not be negative.
  ListIndex(Matrix<const float> points, const float* penalties, const Id* list_of_point,
            Matrix<const float> centres);

  Index dimension() const { return dimension_; }
  Index list_count() const { return Index(starts_.size()) - 1; }

  // Searches the distinct lists probes[q] for query q; fastest with the nearest list first.
  void search(Matrix<const float> queries, Matrix<const Id> probes, Nearest out) const;

 private:
  class Block;
  Index dimension_;
  Buffer<float> centres_;
  std::vector<Index> starts_;  // of each list, in whole panels of points
  Buffer<float> panels_, offsets_;
  Buffer<Id> ids_;
};

// The nearest among candidates[q] to row chosen[q] of `queries`, by the distance between rows times
// `scale`. Negative candidates are skipped. Fastest when similar queries follow one another.
void rerank(Rows queries, Rows points, float scale, Matrix<const Id> candidates, const Id* chosen,
            Nearest out);

}  // namespace nembed
