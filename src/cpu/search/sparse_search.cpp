// A query adds up its products with all points, one feature's postings at a time.
#include "nembed/neighbors.hpp"
#include "search/shortlist.hpp"

namespace nembed {
namespace {

using V = Vec<float>;
constexpr int W = lanes<float>;

// Products lose the digits of short distances, so this many more than k are measured anew.
constexpr Index spare_candidates = 8;

float squared_distance(SparseRows a, Index row, SparseRows b, Index other) {
  Index i = a.starts[row], j = b.starts[other];
  const Index a_end = a.starts[row + 1], b_end = b.starts[other + 1];
  double total = 0;
  while (i < a_end || j < b_end) {
    const bool in_a = j == b_end || (i < a_end && a.columns[i] <= b.columns[j]);
    const bool in_b = i == a_end || (j < b_end && b.columns[j] <= a.columns[i]);
    const double difference = double(in_a ? a.values[i++] : 0) - (in_b ? b.values[j++] : 0);
    total += difference * difference;
  }
  return float(total);
}

}  // namespace

void search_sparse(SparseRows queries, SparseRows points, SparseRows postings,
                   const float* squared_lengths, Nearest out) {
  const Index size = round_up(points.rows, W), count = out.ids.cols + spare_candidates;
  Buffer<float> lengths(size, INFINITY), squared(queries.rows * count);
  std::copy_n(squared_lengths, points.rows, lengths.begin());
  Buffer<Id> candidates(squared.size());
  parallel_chunks(queries.rows, 16, [&](Index begin, Index end) {
    Buffer<float> products(size, 0), scores(Shortlist::room(count));
    Buffer<Id> ids(scores.size());
    for (Index q = begin; q < end; ++q) {
      float own = 0;
      for (Index e = queries.starts[q]; e < queries.starts[q + 1]; ++e) {
        const float value = queries.values[e];
        const Index last = postings.starts[queries.columns[e] + 1];
        own += value * value;
        for (Index p = postings.starts[queries.columns[e]]; p < last; ++p)
          products[postings.columns[p]] += value * postings.values[p];
      }
      Shortlist shortlist(count, scores.data(), ids.data());
      for (Index n = 0; n < size; n += W) {
        const V distances = lane_max(own + load(&lengths[n]) - 2 * load(&products[n]), V{});
        store(&products[n], V{});
        if (any_lane(distances <= shortlist.limit()))
          shortlist.offer(distances, lane_numbers<Vec<Id>>() + Id(n));
      }
      shortlist.finish(&candidates[q * count], &squared[q * count]);
      for (Index c = q * count; c < (q + 1) * count && candidates[c] >= 0; ++c)
        squared[c] = squared_distance(queries, q, points, candidates[c]);
    }
  });
  keep_nearest({candidates.data(), queries.rows, count}, squared.data(), out);
}

}  // namespace nembed
