// Searches that measure the true distance of every pair that they consider, under any metric.
#pragma once

#include "nembed/rows.hpp"

namespace nembed {

struct Measure {
  enum Kind {
    squares,      // sum (a - b)^2
    manhattan,    // sum |a - b|
    chebyshev,    // max |a - b|
    powers,       // sum |a - b|^p
    canberra,     // sum |a - b| / (|a| + |b|)
    bray_curtis,  // sum |a - b| / sum |a + b|
    mismatches,   // the count of a != b
    jaccard,      // of rows of 0 and 1
  } kind;
  double p = 2;
};

// Measured in doubles if `wide`, and else in floats.
struct DensePoints {
  Rows rows;
  bool wide;
};

// Columns must rise.
struct SparsePoints {
  Index rows;
  const Index* starts;
  const Id* columns;
  const double* values;
};

// Sets, with a bit for each feature. They take only `mismatches` and `jaccard`.
using BitPoints = Matrix<const std::uint64_t>;

using Points = std::variant<DensePoints, SparsePoints, BitPoints>;

inline Index row_count(const Points& points) {
  if (const auto* dense = std::get_if<DensePoints>(&points)) return dense->rows.rows;
  if (const auto* sparse = std::get_if<SparsePoints>(&points)) return sparse->rows;
  return std::get<BitPoints>(points).rows;
}

// Equal rows get equal hashes, whether they are dense or sparse.
void hash_rows(const Points& points, std::uint64_t* out);

// The rows `chosen` of `points`, which have the form and width of the points that are searched.
struct Asked {
  Points points;
  const std::uint64_t* hashes;  // of all rows
  std::span<const Id> chosen;
};

// A rank is a distance whose last bits are replaced by a hash of the query and the point. So each
// query breaks ties in an order of its own, and lists of ranks can be merged by sorting.
constexpr int tie_bits = 24;

// Each query's nearest points, nearest first. Missing ones are -1 at infinity.
struct Ranked {
  Matrix<Id> ids;
  double* ranks;
};

// Measures every query against every one of `members`. Point n is reported as first + n.
void scan(Measure measure, const Asked& asked, const Points& points, std::span<const Id> members,
          Id first, Ranked out);

// Measures each query's seeds, and then follows the edges of the nearest `beam` points found, until
// those no longer change. `edges` may have no rows. Negative seeds and edges are skipped.
void walk(Measure measure, const Asked& asked, const Points& points, Matrix<const Id> seeds,
          Matrix<const Id> edges, Index beam, Ranked out);

// Each point's `neighbors`, and then the points that have it as theirs, nearest first.
void edges_both_ways(Matrix<const Id> neighbors, Matrix<Id> out);

// The exact nearest by `squares`, through the points' transpose `postings`. A point whose squared
// length is given as infinite is left out.
void search_postings(const Asked& asked, SparsePoints points, SparsePoints postings,
                     const double* squared_lengths, Ranked out);

// Guesses at the nearest by `squares`, from at most `budget` entries of `postings` for each query.
// Each feature's postings must come in falling importance. Missing guesses are -1.
void skim_postings(const Asked& asked, SparseRows postings, std::span<const float> squared_lengths,
                   Index budget, Matrix<Id> out);

}  // namespace nembed
