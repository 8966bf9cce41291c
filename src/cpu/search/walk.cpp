// A best-first search over a graph of neighbours: a neighbour's neighbours are likely to be near.
#include <queue>

#include "search/meters.hpp"
#include "search/ranking.hpp"

namespace nembed {
namespace {

// So many points are on their way from memory while one is measured.
constexpr std::size_t points_ahead = 4;

// The points that one query has met.
class Visits {
 public:
  explicit Visits(Index size) : words_(chunk_count(size, 64), 0) {}

  // Returns those that are new.
  std::span<const Id> add(const Id* ids, Index count) {
    const std::size_t before = count_;
    if (met_.size() < before + count) met_.resize(2 * (before + count));
    for (const Id id : std::span(ids, count)) {
      if (id < 0) continue;
      met_[count_] = id;
      count_ += ~words_[id / 64] >> id % 64 & 1;
      words_[id / 64] |= std::uint64_t{1} << id % 64;
    }
    return {met_.data() + before, count_ - before};
  }

  void clear() {
    for (; count_ > 0; --count_) words_[met_[count_ - 1] / 64] = 0;
  }

 private:
  std::vector<std::uint64_t> words_;
  std::vector<Id> met_;
  std::size_t count_ = 0;
};

template <class Meter>
void walk_by(const Meter& pattern, const Asked& asked, Index size, Matrix<const Id> seeds,
             Matrix<const Id> edges, Index beam, Ranked out) {
  parallel_chunks(seeds.rows, 64, [&](Index begin, Index end) {
    Meter meter = pattern;
    Visits visits(size);
    Ranking ranking;
    for (Index q = begin; q < end; ++q) {
      std::priority_queue<Ranking::Entry, std::vector<Ranking::Entry>, std::greater<>> frontier;
      const auto meet = [&](std::span<const Id> ids) {
        // Where a sparse row lies must itself come from memory first.
        if constexpr (requires { meter.announce(0); }) {
          for (const Id id : ids) meter.announce(id);
        }
        for (std::size_t i = 0; i < std::min(points_ahead, ids.size()); ++i) meter.expect(ids[i]);
        for (std::size_t i = 0; i < ids.size(); ++i) {
          if (i + points_ahead < ids.size()) meter.expect(ids[i + points_ahead]);
          const double distance = meter.to(ids[i]);
          if (ranking.offer(distance, ids[i]) && edges.rows > 0) {
            frontier.push(ranking.entry(distance, ids[i]));
            __builtin_prefetch(edges[ids[i]]);
          }
        }
      };
      meter.ask(asked.chosen[q]);
      ranking.start(std::max(beam, out.ids.cols), asked.hashes[asked.chosen[q]]);
      meet(visits.add(seeds[q], seeds.cols));
      while (!frontier.empty() && ranking.would_keep(frontier.top())) {
        const Id nearest = frontier.top().second;
        frontier.pop();
        meet(visits.add(edges[nearest], edges.cols));
      }
      ranking.finish(out, q);
      visits.clear();
    }
  });
}

}  // namespace

void walk(Measure measure, const Asked& asked, const Points& points, Matrix<const Id> seeds,
          Matrix<const Id> edges, Index beam, Ranked out) {
  const auto run = [&](const auto& meter) {
    walk_by(meter, asked, row_count(points), seeds, edges, beam, out);
  };
  with_meter(
      measure, asked.points, points,
      [&]<class Term, class Real>(Term term, Real) {
        run(DenseMeter<Term, Real>(term, rows_of(asked.points), rows_of(points)));
      },
      run);
}

void edges_both_ways(Matrix<const Id> neighbors, Matrix<Id> out) {
  std::vector<Id> counts(neighbors.rows, Id(neighbors.cols));
  std::fill_n(out.data, out.rows * out.cols, -1);
  for (Index n = 0; n < neighbors.rows; ++n) std::copy_n(neighbors[n], neighbors.cols, out[n]);
  for (Index place = 0; place < neighbors.cols; ++place) {
    for (Id n = 0; n < neighbors.rows; ++n) {
      const Id other = neighbors[n][place];
      if (other < 0 || counts[other] == out.cols) continue;
      const Id* theirs = out[other];
      if (std::count(theirs, theirs + neighbors.cols, n) == 0) out[other][counts[other]++] = n;
    }
  }
}

}  // namespace nembed
