// True distances to a few candidates each. Memory is the limit, so several rows stream at once.
#include "nembed/neighbors.hpp"
#include "shortlist.hpp"

namespace nembed {
namespace {

using V = Vec<float>;
constexpr int W = lanes<float>;
constexpr int streams = 4;

template <class T>
NEMBED_INLINE void measure(const float* query, const T* const (&rows)[streams], float scale,
                           Index features, float* squared_distances) {
  V sums[streams] = {};
  Index f = 0;
  for (; f + W <= features; f += W) {
    NEMBED_UNROLL
    for (int s = 0; s < streams; ++s) {
      const V difference = load(query + f) - scale * load_floats(rows[s] + f);
      sums[s] += difference * difference;
    }
  }
  NEMBED_UNROLL
  for (int s = 0; s < streams; ++s) squared_distances[s] = lane_sum(sums[s]);
  for (; f < features; ++f) {
    for (int s = 0; s < streams; ++s) {
      const float difference = query[f] - scale * rows[s][f];
      squared_distances[s] += difference * difference;
    }
  }
}

template <class Query, class T>
void rerank_rows(Matrix<const Query> queries, Matrix<const T> points, float scale,
                 Matrix<const Id> candidates, const Id* chosen, Nearest out) {
  const Index k = out.ids.cols;
  parallel_chunks(candidates.rows, 128, [&](Index begin, Index end) {
    Buffer<float> query(queries.cols), measured(round_up(candidates.cols, W)),
        scores(Shortlist::room(k));
    Buffer<Id> present(measured.size(), 0), ids(scores.size());
    for (Index q = begin; q < end; ++q) {
      for (Index f = 0; f < queries.cols; ++f) query[f] = scale * queries[chosen[q]][f];
      const Index count = std::copy_if(candidates[q], candidates[q + 1], present.begin(),
                                       [](Id id) { return id >= 0; }) -
                          present.begin();
      for (Index c = 0; c < count; c += streams) {
        const T* rows[streams];
        for (int s = 0; s < streams; ++s) rows[s] = points[present[std::min(c + s, count - 1)]];
        measure(query.data(), rows, scale, queries.cols, &measured[c]);
      }
      std::fill(measured.begin() + count, measured.end(), INFINITY);
      Shortlist shortlist(k, scores.data(), ids.data());
      for (Index c = 0; c < count; c += W) shortlist.offer(load(&measured[c]), load(&present[c]));
      shortlist.finish(out.ids[q], out.squared_distances + q * k);
    }
  });
}

}  // namespace

void rerank(Rows queries, Rows points, float scale, Matrix<const Id> candidates, const Id* chosen,
            Nearest out) {
  std::visit([&](auto q, auto p) { rerank_rows(q, p, scale, candidates, chosen, out); }, queries,
             points);
}

}  // namespace nembed
