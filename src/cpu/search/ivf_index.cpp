// Queries with the same nearest list probe mostly the same lists. So a block of them visits each
// list once, as a matrix product whose few good results go into the queries' shortlists.
#include <stdexcept>

#include "nembed/neighbors.hpp"
#include "runtime/groups.hpp"
#include "search/residuals.hpp"
#include "search/shortlist.hpp"

namespace nembed {
namespace {

using V = Vec<float>;
constexpr int W = lanes<float>;

// A larger block reads each list for more queries. The parts of it that a visit touches should stay
// in the second-level cache.
constexpr Index bytes_per_block = 1280 << 10, least_block = 64;
// Of the next list, during the products of one panel. More at once would stall them.
constexpr std::size_t bytes_asked_per_panel = 1024;
// A block that takes much longer than this many products would not notice an interrupt.
constexpr double most_products_per_block = 2e9;
// The part of a list that every tile of a block meets before the next part is read.
constexpr Index words_per_pass = 12 * 1024, most_columns_per_pass = 512;
constexpr Index columns_per_filling_task = 4 * panel_width;

// |a|^2 + |b|^2 - 2 a.b has few digits left below this share of |a|^2, and is taken from
// differences.
constexpr float least_trusted_share = 0x1p-13f;

template <class Residuals>
class InvertedLists final : public IvfIndex {
  using Word = typename Residuals::Word;

 public:
  InvertedLists(const Rows& points, const Id* list_of_point, Matrix<const float> centres)
      : count_(centres.rows),
        features_(points.cols),
        padded_(round_up(features_, W)),
        words_(Residuals::words(features_)),
        stride_(Residuals::stride(padded_)),
        centres_(count_ * padded_, 0),
        starts_(count_ + 1, 0) {
    const Groups lists(points.rows, count_ + 1,
                       [&](Index n) { return list_of_point[n] < 0 ? count_ : list_of_point[n]; });
    for (Index list = 0; list < count_; ++list) {
      std::copy_n(centres[list], centres.cols, &centres_[list * padded_]);
      starts_[list + 1] =
          starts_[list] + round_up(lists.starts[list + 1] - lists.starts[list], panel_width);
    }
    panels_.resize(starts_.back() * words_);
    lengths_.resize(starts_.back());
    steps_.resize(starts_.back());
    biases_.resize(starts_.back());
    ids_.resize(starts_.back());
    parallel_chunks(starts_.back(), columns_per_filling_task,
                    [&](Index begin, Index end) { fill(points, lists, begin, end); });
  }

  void search(const Rows& queries, const Id* chosen, Matrix<const Id> probes,
              Nearest out) const override {
    const Groups by_home(probes.rows, count_, [&](Index q) { return std::max(probes[q][0], 0); });
    const double products = double(starts_.back() / count_ + 1) * double(probes.cols * words_);
    const Index most = std::min(bytes_per_block / (4 * padded_ + 8 * Shortlist::room(out.ids.cols)),
                                Index(most_products_per_block / products));
    const Index size =
        std::min(std::max(most, least_block), probes.rows / (4 * thread_count()) + 1);
    parallel_chunks(probes.rows, round_up(size, tile_rows), [&](Index begin, Index end) {
      Block block(*this, queries, chosen, &by_home.members[begin], end - begin, out.ids.cols);
      // The nearest lists go first and leave a limit that few later points pass.
      block.probe(probes, 0, 1);
      block.probe(probes, 1, probes.cols);
      block.finish(out);
    });
  }

 private:
  void fill(const Rows& points, const Groups& lists, Index begin, Index end) {
    Buffer<float> row(padded_, 0), spare(padded_);
    Buffer<Word> words(stride_);
    Index list = std::upper_bound(starts_.begin(), starts_.end(), begin) - starts_.begin() - 1;
    for (Index column = begin; column < end; ++column) {
      while (column >= starts_[list + 1]) ++list;
      const Index member = lists.starts[list] + column - starts_[list];
      Code code{INFINITY, 0};
      if (member < lists.starts[list + 1]) {
        if (member + 8 < Index(lists.members.size()))
          prefetch(points.memory_of(lists.members[member + 8]));
        points.read(ids_[column] = lists.members[member], row.data());
        code = encode<true>(row.data(), list, spare.data(), words.data());
      } else {
        ids_[column] = -1;
        std::ranges::fill(words, Word(0));
      }
      lengths_[column] = code.squared_length;
      steps_[column] = -2 * code.step;
      biases_[column] = Residuals::bias(words.data(), words_);
      Word* place = &panels_[place_in_panels(column, 0, words_)];
      for (Index w = 0; w < words_; ++w) place[w * panel_width] = words[w];
    }
  }

  std::span<const std::byte> panels_of(Index list) const {
    const Index columns = starts_[list + 1] - starts_[list];
    return std::as_bytes(std::span(panels_).subspan(starts_[list] * words_, columns * words_));
  }

  template <bool IsPoint>
  NEMBED_INLINE Code encode(const float* row, Index list, float* spare, Word* out) const {
    return Residuals::template encode<IsPoint>(row, &centres_[list * padded_], features_, spare,
                                               out);
  }

  class Block {
   public:
    Block(const InvertedLists& index, const Rows& queries, const Id* chosen, const Id* members,
          Index size, Index k)
        : index_(index),
          members_(members),
          queries_(size * index.padded_),
          spare_(index.padded_),
          scores_(size * Shortlist::room(k)),
          ids_(scores_.size()),
          tiles_((size + tile_rows) * index.stride_, 0),
          codes_(size + tile_rows, Code{0, 0}),
          hit_scores_((most_hits + 1) * panel_width) {
      shortlists_.reserve(size);
      for (Index q = 0; q < size; ++q) {
        if (q + 8 < size) prefetch(queries.memory_of(chosen[members[q + 8]]));
        store(&queries_[(q + 1) * index.padded_ - W], V{});
        queries.read(chosen[members[q]], &queries_[q * index.padded_]);
        const Index first = q * Shortlist::room(k);
        shortlists_.emplace_back(k, &scores_[first], &ids_[first]);
      }
    }

    // Visits the lists that the queries rank from `first` to before `last`, the nearer ones first.
    void probe(Matrix<const Id> probes, Index first, Index last) {
      const Index count = std::min(last, probes.cols) - first, size = shortlists_.size();
      if (count <= 0) return;
      // Turn 0 is that of the negative probes.
      Buffer<Id> turn_of_list(index_.count_ + 1, -1), turns(size * count), owners(turns.size());
      std::vector<Id> lists{-1};
      turn_of_list[0] = 0;
      for (Index rank = 0; rank < count; ++rank) {
        for (Index q = 0; q < size; ++q) {
          const Id list = probes[members_[q]][first + rank];
          Id& turn = turn_of_list[list + 1];
          if (turn < 0) {
            turn = Id(lists.size());
            lists.push_back(list);
          }
          turns[rank * size + q] = turn;
          owners[rank * size + q] = Id(q);
        }
      }
      Groups visits(size * count, lists.size(), [&](Index i) { return turns[i]; });
      for (Id& visit : visits.members) visit = owners[visit];
      for (std::size_t turn = 1; turn < lists.size(); ++turn) {
        const Index visitors = visits.starts[turn + 1] - visits.starts[turn];
        if (visitors > size) throw std::invalid_argument("a query probes a list twice");
        coming_ = index_.panels_of(lists[std::min(turn + 1, lists.size() - 1)]);
        scan(lists[turn], &visits.members[visits.starts[turn]], visitors);
      }
    }

    void finish(Nearest out) {
      for (std::size_t q = 0; q < shortlists_.size(); ++q) {
        shortlists_[q].finish(out.ids[members_[q]],
                              out.squared_distances + members_[q] * out.ids.cols);
      }
    }

   private:
    static constexpr Index most_hits = tile_rows * most_columns_per_pass / panel_width;

    void scan(Index list, const Id* visitors, Index count) {
      for (Index v = 0; v < count; ++v) {
        codes_[v] = index_.template encode<false>(&queries_[visitors[v] * index_.padded_], list,
                                                  spare_.data(), &tiles_[v * index_.stride_]);
      }
      const Index pass = std::min(round_up(words_per_pass / index_.words_ + 1, panel_width),
                                  most_columns_per_pass);
      for (Index first = index_.starts_[list]; first < index_.starts_[list + 1]; first += pass) {
        const Index last = std::min(index_.starts_[list + 1], first + pass);
        for (Index row = 0; row < count; row += tile_rows) {
          const int height = int(std::min<Index>(tile_rows, count - row));
          float limits[tile_rows];
          std::fill_n(limits, tile_rows, -INFINITY);
          for (int r = 0; r < height; ++r)
            limits[r] = std::max(shortlists_[visitors[row + r]].limit(), floor_of(row + r));
          const int hits = height > tile_rows / 2
                               ? find_hits<tile_rows>(row, limits, first, last)
                               : find_hits<tile_rows / 2>(row, limits, first, last);
          if constexpr (!Residuals::quantized) mend_hits(hits, row, first);
          if (const int panels = int((last - first) / panel_width); hits == height * panels)
            foresee(visitors + row, height, panels);
          offer_hits(hits, visitors + row, first);
        }
      }
    }

    float floor_of(Index row) const {
      return Residuals::quantized ? 0 : least_trusted_share * codes_[row].squared_length;
    }

    // A hit is a panel with a score within one row's limit. Hits are too erratic for a branch, so
    // every panel's scores are written, and those of a miss are overwritten.
    template <int Height>
    __attribute__((noinline)) int find_hits(Index row, const float* limits, Index begin,
                                            Index end) {
      const Index words = index_.words_, stride = index_.stride_;
      const Word *tile = &tiles_[row * stride], *panel = &index_.panels_[begin * words];
      const Word* biases = &index_.biases_[begin];
      const float *steps = &index_.steps_[begin], *lengths = &index_.lengths_[begin];
      const Code* codes = &codes_[row];
      float* hit_scores = hit_scores_.data();
      Index hits = 0;
      for (Index column = 0; column < end - begin; column += panel_width) {
        const std::size_t asked = std::min(coming_.size(), bytes_asked_per_panel);
        prefetch(coming_.first(asked));
        coming_ = coming_.subspan(asked);
        Vec<Word> sums[Height][panel_vectors];
        NEMBED_UNROLL
        for (int r = 0; r < Height; ++r) {
          NEMBED_UNROLL
          for (int v = 0; v < panel_vectors; ++v) sums[r][v] = load(biases + column + v * W);
        }
        Residuals::add_products(tile, stride, panel + column * words, words, sums);
        NEMBED_UNROLL
        for (int r = 0; r < Height; ++r) {
          V scores[panel_vectors];
          NEMBED_UNROLL
          for (int v = 0; v < panel_vectors; ++v) {
            V products = __builtin_convertvector(sums[r][v], V);
            if constexpr (Residuals::quantized) products *= codes[r].step;
            scores[v] = products * load(steps + column + v * W) +
                        (codes[r].squared_length + load(lengths + column + v * W));
            store(hit_scores + hits * panel_width + v * W, scores[v]);
          }
          hit_places_[hits] = Id(column + r);
          hits += any_at_most(limits[r], lane_min(scores[0], scores[1]));
        }
      }
      return int(hits);
    }

    // Takes from differences the scores that have lost their digits.
    void mend_hits(int hits, Index first_row, Index first_column) {
      for (int hit = 0; hit < hits; ++hit) {
        float* scores = &hit_scores_[hit * panel_width];
        const Index r = hit_places_[hit] % panel_width,
                    column = first_column + hit_places_[hit] - r;
        if (!any_lane(lane_min(load(scores), load(scores + W)) < floor_of(first_row + r))) continue;
        for (int lane = 0; lane < panel_width; lane += W)
          store(scores + lane, by_differences(first_row + r, column, lane));
      }
    }

    V by_differences(Index row, Index column, int lane) const {
      const Word* panel = &index_.panels_[column * index_.words_ + lane];
      V sums = load(&index_.ids_[column + lane]) < 0 ? splat<V>(INFINITY) : V{};
      for (Index w = 0; w < index_.words_; ++w) {
        const V differences = load(panel + w * panel_width) - tiles_[row * index_.stride_ + w];
        sums += differences * differences;
      }
      return sums;
    }

    // Where every panel was a hit for every row, as on a first visit.
    void foresee(const Id* visitors, int height, int panels) {
      for (int r = 0; r < height; ++r) {
        if (!shortlists_[visitors[r]].is_empty()) continue;
        shortlists_[visitors[r]].foresee(panels * panel_vectors, [&](unsigned i) {
          return load(
              &hit_scores_[(i / panel_vectors * height + r) * panel_width + i % panel_vectors * W]);
        });
      }
    }

    void offer_hits(int hits, const Id* visitors, Index first_column) {
      for (int hit = 0; hit < hits; ++hit) {
        const unsigned r = unsigned(hit_places_[hit]) % panel_width;
        const Id* ids = &index_.ids_[first_column + hit_places_[hit] - r];
        Shortlist& shortlist = shortlists_[visitors[r]];
        for (int lane = 0; lane < panel_width; lane += W) {
          shortlist.offer(lane_max(load(&hit_scores_[hit * panel_width + lane]), V{}),
                          load(ids + lane));
        }
      }
    }

    const InvertedLists& index_;
    const Id* members_;
    Buffer<float> queries_, spare_, scores_;
    Buffer<Id> ids_;
    std::vector<Shortlist> shortlists_;
    Buffer<Word> tiles_;  // the visitors of one list, relative to its centre
    Buffer<Code> codes_;
    Buffer<float> hit_scores_;
    std::span<const std::byte> coming_;  // what of the next list has not been asked for yet
    Id hit_places_[most_hits + 1];  // a panel's first column within the pass, plus the tile's row
    static_assert(tile_rows <= panel_width);
  };

  Index count_, features_, padded_, words_, stride_;
  Buffer<float> centres_;
  std::vector<Index> starts_;  // of each list, in whole panels of points
  Buffer<Word> panels_, biases_;
  Buffer<float> lengths_, steps_;
  Buffer<Id> ids_;
};

}  // namespace

std::unique_ptr<IvfIndex> make_ivf_index(const Rows& points, const Id* list_of_point,
                                         Matrix<const float> centres, bool quantized) {
  using Short = ByteResiduals<short_sums_pay>;
  if (quantized && points.cols <= Short::most_short_features) {
    return std::make_unique<InvertedLists<Short>>(points, list_of_point, centres);
  }
  // With more features, a sum of int8 products could pass 2^31.
  if (quantized && points.cols <= 1 << 17) {
    return std::make_unique<InvertedLists<ByteResiduals<false>>>(points, list_of_point, centres);
  }
  return std::make_unique<InvertedLists<FloatResiduals>>(points, list_of_point, centres);
}

}  // namespace nembed
