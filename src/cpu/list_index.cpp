// Queries with the same nearest list probe mostly the same lists. So a block of them visits each
// list once, as a matrix product whose results go straight into the queries' shortlists.
#include <stdexcept>

#include "groups.hpp"
#include "nembed/neighbors.hpp"
#include "panel.hpp"
#include "shortlist.hpp"

namespace nembed {
namespace {

// Larger blocks fill more of their tiles; their shortlists should stay in the second-level cache.
constexpr Index queries_per_block = 256;

// The part of a list that every tile of a block meets before the next part is read.
constexpr Index floats_per_pass = 32 * 1024;

}  // namespace

ListIndex::ListIndex(Matrix<const float> points, const float* penalties, const Id* list_of_point,
                     Matrix<const float> centres)
    : dimension_(points.cols),
      centres_(centres.data, centres[centres.rows]),
      starts_(centres.rows + 1, 0) {
  const Groups lists(points.rows, centres.rows, [&](Index n) { return list_of_point[n]; });
  for (Index list = 0; list < centres.rows; ++list) {
    starts_[list + 1] =
        starts_[list] + round_up(lists.starts[list + 1] - lists.starts[list], panel_width);
  }
  panels_.resize(starts_.back() * dimension_);
  offsets_.assign(starts_.back(), INFINITY);
  ids_.assign(starts_.back(), -1);
  parallel_for(centres.rows, [&](Index list) {
    std::fill(panels_.begin() + starts_[list] * dimension_,
              panels_.begin() + starts_[list + 1] * dimension_, 0.f);
    Buffer<float> centred(dimension_);
    for (Index m = lists.starts[list], column = starts_[list]; m < lists.starts[list + 1];
         ++m, ++column) {
      const Id n = ids_[column] = lists.members[m];
      offsets_[column] =
          centre_row(points[n], 1, centres[list], dimension_, centred.data()) + penalties[n];
      for (Index f = 0; f < dimension_; ++f)
        panels_[place_in_panels(column, f, dimension_)] = -2 * centred[f];
    }
  });
}

class ListIndex::Block {
 public:
  Block(const ListIndex& index, Matrix<const float> queries, const Id* members, Index size, Index k)
      : index_(index),
        queries_(queries),
        members_(members),
        scores_(size * Shortlist::room(k)),
        ids_(scores_.size()),
        tiles_(round_up(size, tile_rows) * index.dimension_, 0),
        lengths_(round_up(size, tile_rows)) {
    shortlists_.reserve(size);
    for (Index q = 0; q < size; ++q) {
      shortlists_.emplace_back(k, &scores_[q * Shortlist::room(k)], &ids_[q * Shortlist::room(k)]);
    }
  }

  // Visits the lists that the queries rank from `first` to before `last`.
  void probe(Matrix<const Id> probes, Index first, Index last) {
    const Index count = std::min(last, probes.cols) - first, size = shortlists_.size();
    if (count <= 0) return;
    Groups visits(size * count, index_.list_count(),
                  [&](Index i) { return probes[members_[i % size]][first + i / size]; });
    for (Id& visit : visits.members) visit %= Id(size);
    for (Index list = 0; list < index_.list_count(); ++list) {
      const Index visitors = visits.starts[list + 1] - visits.starts[list];
      if (visitors > size) throw std::invalid_argument("a query probes a list twice");
      if (visitors > 0) scan(list, &visits.members[visits.starts[list]], visitors);
    }
    for (auto& shortlist : shortlists_) shortlist.tighten();
  }

  void finish(Nearest out) {
    for (std::size_t q = 0; q < shortlists_.size(); ++q) {
      shortlists_[q].finish(out.ids[members_[q]],
                            out.squared_distances + members_[q] * out.ids.cols);
    }
  }

 private:
  void scan(Index list, const Id* visitors, Index count) {
    const Index features = index_.dimension_;
    for (Index v = 0; v < count; ++v) {
      lengths_[v] = centre_row(queries_[members_[visitors[v]]], 1,
                               &index_.centres_[list * features], features, &tiles_[v * features]);
    }
    const Index pass = round_up(floats_per_pass / features + 1, panel_width),
                end = index_.starts_[list + 1];
    for (Index first = index_.starts_[list]; first < end; first += pass) {
      for (Index v = 0; v < count; v += tile_rows) {
        scan_tile(v, visitors + v, int(std::min<Index>(tile_rows, count - v)), first,
                  std::min(end, first + pass));
      }
    }
  }

  void scan_tile(Index row, const Id* visitors, int count, Index begin, Index end) {
    using V = Vec<float>;
    const Index features = index_.dimension_;
    for (Index column = begin; column < end; column += panel_width) {
      TileSums sums;
      NEMBED_UNROLL
      for (int r = 0; r < tile_rows; ++r) {
        for (int v = 0; v < panel_vectors; ++v) {
          sums[r][v] = lengths_[row + r] + load(&index_.offsets_[column + v * lanes<float>]);
        }
      }
      add_tile_product(&tiles_[row * features], &index_.panels_[column * features], features, sums);
      NEMBED_UNROLL
      for (int r = 0; r < tile_rows; ++r) {
        if (r == count) break;
        Shortlist& shortlist = shortlists_[visitors[r]];
        for (int v = 0; v < panel_vectors; ++v) {
          shortlist.offer(lane_max(sums[r][v], V{}), load(&index_.ids_[column + v * lanes<float>]));
        }
      }
    }
  }

  const ListIndex& index_;
  Matrix<const float> queries_;
  const Id* members_;
  Buffer<float> scores_;
  Buffer<Id> ids_;
  std::vector<Shortlist> shortlists_;
  Buffer<float> tiles_, lengths_;  // the visitors of one list, relative to its centre
};

void ListIndex::search(Matrix<const float> queries, Matrix<const Id> probes, Nearest out) const {
  const Groups by_home(queries.rows, list_count(), [&](Index q) { return probes[q][0]; });
  const Index block_size =
      std::min(queries_per_block, round_up(queries.rows / (2 * thread_count()) + 1, tile_rows));
  parallel_chunks(queries.rows, block_size, [&](Index begin, Index end) {
    Block block(*this, queries, &by_home.members[begin], end - begin, out.ids.cols);
    // The nearest lists go first and leave a limit that few later points pass.
    block.probe(probes, 0, 1);
    block.probe(probes, 1, probes.cols);
    block.finish(out);
  });
}

}  // namespace nembed
