// Every query against every point.
#include "search/meters.hpp"
#include "search/ranking.hpp"
#include "search/scan_bits.hpp"
#include "simd/masks.hpp"

namespace nembed {
namespace {

// A task reads each point once for all its queries, and they should stay in the cache.
constexpr Index bytes_per_task = 256 << 10, most_queries_per_task = 128;
constexpr Index points_per_pass = 16;
// Transposing sets costs as much as measuring them against about this many queries.
constexpr std::size_t least_queries_to_transpose = 24;
// Places within a transposed block are counted in 32 bits.
constexpr Index most_words_to_transpose = 1 << 20;

// A lane for each query, so that few features are as efficient as many.
template <class Term, class Real>
void scan_dense(Term term, const Asked& asked, const Rows& points, std::span<const Id> members,
                Id first, Ranked out) {
  using V = Vec<Real>;
  constexpr int W = lanes<Real>, vectors = 4, tile = vectors * W;
  const Index width = points.cols, size = asked.chosen.size(), count = members.size();
  const Index step = std::min({bytes_per_task / Index(width * sizeof(Real)), most_queries_per_task,
                               size / (2 * thread_count())});
  parallel_chunks(size, round_up(std::max<Index>(step, 1), tile), [&](Index begin, Index end) {
    const Index padded = round_up(end - begin, tile);
    Buffer<Real> tiles(padded * width, 0), rows(points_per_pass * width, 0), limits(padded, -1);
    std::vector<Ranking> rankings(end - begin);
    for (Index q = 0; q < end - begin; ++q) {
      rows_of(asked.points).read(asked.chosen[begin + q], rows.data());
      for (Index f = 0; f < width; ++f) tiles[(q / tile * width + f) * tile + q % tile] = rows[f];
      rankings[q].start(out.ids.cols, asked.hashes[asked.chosen[begin + q]]);
      limits[q] = INFINITY;
    }
    const auto offer = [&](const Tally<V>(&tallies)[vectors], Index q, Id member) {
      Real distances[tile];
      MaskOf<V> passing{};
      NEMBED_UNROLL
      for (int v = 0; v < vectors; ++v) {
        store(distances + v * W, Term::total(tallies[v]));
        passing |= load(distances + v * W) <= load(&limits[q + v * W]);
      }
      if (!any_lane(std::bit_cast<Vec<Id>>(passing))) return;
      for (int i = 0; i < tile; ++i) {
        if (!(distances[i] <= limits[q + i])) continue;
        rankings[q + i].offer(distances[i], first + member);
        limits[q + i] = Real(rankings[q + i].limit());
      }
    };
    for (Index pass = 0; pass < count; pass += points_per_pass) {
      const Index held = std::min(points_per_pass, count - pass);
      for (Index m = 0; m < held; ++m) points.read(members[pass + m], &rows[m * width]);
      for (Index q = 0; q < padded; q += tile) {
        // Two points at a time, since wide tiles come from the second-level cache.
        for (Index m = 0; m < held; m += 2) {
          Tally<V> first_tallies[vectors], second_tallies[vectors];
          for (Index f = 0; f < width; ++f) {
            const V a = splat<V>(rows[m * width + f]), b = splat<V>(rows[(m + 1) * width + f]);
            NEMBED_UNROLL
            for (int v = 0; v < vectors; ++v) {
              const V queries = load(&tiles[q * width + f * tile + v * W]);
              term.add(queries, a, first_tallies[v]);
              term.add(queries, b, second_tallies[v]);
            }
          }
          offer(first_tallies, q, members[pass + m]);
          if (m + 1 < held) offer(second_tallies, q, members[pass + m + 1]);
        }
      }
    }
    for (Index q = begin; q < end; ++q) rankings[q - begin].finish(out, q);
  });
}

template <class Meter>
void scan_by(const Meter& pattern, const Asked& asked, std::span<const Id> members, Id first,
             Ranked out) {
  parallel_chunks(asked.chosen.size(), 4, [&](Index begin, Index end) {
    Meter meter = pattern;
    Ranking ranking;
    for (Index q = begin; q < end; ++q) {
      meter.ask(asked.chosen[q]);
      ranking.start(out.ids.cols, asked.hashes[asked.chosen[q]]);
      for (const Id member : members) ranking.offer(meter.to(member), first + member);
      ranking.finish(out, q);
    }
  });
}

NEMBED_INLINE std::uint64_t hash_of_entry(Index column, double value) {
  const auto bits = std::bit_cast<std::uint64_t>(value);
  return scrambled(bits + (column + 1) * 0xD6E8FEB86659FD93u) & -std::uint64_t(value != 0);
}

}  // namespace

void scan(Measure measure, const Asked& asked, const Points& points, std::span<const Id> members,
          Id first, Ranked out) {
  with_meter(
      measure, asked.points, points,
      [&]<class Term, class Real>(Term term, Real) {
        scan_dense<Term, Real>(term, asked, rows_of(points), members, first, out);
      },
      [&](const auto& meter) {
        const auto* bits = std::get_if<BitPoints>(&points);
        if (bits && bits->cols <= most_words_to_transpose &&
            asked.chosen.size() >= least_queries_to_transpose) {
          scan_bits(measure, asked, *bits, members, first, out);
        } else {
          scan_by(meter, asked, members, first, out);
        }
      });
}

void hash_rows(const Points& points, std::uint64_t* out) {
  const auto each_row = [&](Index rows, Index width, const auto& hash) {
    parallel_chunks(rows, 256, [&](Index begin, Index end) {
      Buffer<double> spare(width);
      for (Index n = begin; n < end; ++n) out[n] = hash(n, spare.data());
    });
  };
  if (const auto* sparse = std::get_if<SparsePoints>(&points)) {
    each_row(sparse->rows, 0, [&](Index n, double*) {
      std::uint64_t hash = 0;
      for (Index e = sparse->starts[n]; e < sparse->starts[n + 1]; ++e)
        hash += hash_of_entry(sparse->columns[e], sparse->values[e]);
      return hash;
    });
  } else if (const auto* bits = std::get_if<BitPoints>(&points)) {
    each_row(bits->rows, 0, [&](Index n, double*) {
      std::uint64_t hash = 0;
      for (Index w = 0; w < bits->cols; ++w) hash = scrambled(hash + (*bits)[n][w] + 1);
      return hash;
    });
  } else {
    const Rows& rows = rows_of(points);
    each_row(rows.rows, rows.cols, [&](Index n, double* row) {
      std::uint64_t hash = 0;
      rows.read(n, row);
      for (Index f = 0; f < rows.cols; ++f) hash += hash_of_entry(f, row[f]);
      return hash;
    });
  }
}

}  // namespace nembed
