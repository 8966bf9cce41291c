// Queries with the same nearest list probe mostly the same lists. So a block of them visits each
// list once, as a matrix product whose results go straight into the queries' shortlists.
#include <stdexcept>

#include "nembed/neighbors.hpp"
#include "runtime/groups.hpp"
#include "search/panel.hpp"
#include "search/shortlist.hpp"

namespace nembed {
namespace {

using V = Vec<float>;
constexpr int W = lanes<float>;

// A larger block reads each list for more queries, and should stay in the second-level cache.
constexpr Index bytes_per_block = 1 << 20, least_block = 64;
// A block that takes much longer than this many products would not notice an interrupt.
constexpr double most_products_per_block = 2e9;
// The part of a list that every tile of a block meets before the next part is read.
constexpr Index words_per_pass = 8 * 1024;

// |a|^2 + |b|^2 - 2 a.b has few digits left below this share of |a|^2, and is taken from
// differences.
constexpr float least_trusted_share = 0x1p-13f;

constexpr int query_levels = 63, query_zero = 64, point_levels = 127;

// Writes `zero` plus the row in steps of its largest entry over `levels`, and returns that step.
NEMBED_INLINE float quantize(const float* __restrict row, Index padded, float largest, int levels,
                             int zero, Int8x4* words) {
  auto* __restrict bytes = reinterpret_cast<std::uint8_t*>(words);
  const float range = std::max(largest, 1e-30f), inverse = float(levels) / range;
  const float shift = float(zero) + 256.5f;
  for (Index f = 0; f < padded; ++f) bytes[f] = std::uint8_t(int(row[f] * inverse + shift));
  return range / float(levels);
}

template <class Word>
class InvertedLists final : public IvfIndex {
  static constexpr bool quantized = std::is_same_v<Word, Int8x4>;

 public:
  InvertedLists(const Rows& points, const Id* list_of_point, Matrix<const float> centres)
      : count_(centres.rows),
        padded_(round_up(points.cols, W)),
        words_(quantized ? chunk_count(points.cols, 4) : points.cols),
        stride_(quantized ? padded_ / 4 : padded_),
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
    lengths_.assign(starts_.back(), INFINITY);
    steps_.assign(starts_.back(), 0);
    biases_.assign(starts_.back(), 0);
    ids_.assign(starts_.back(), -1);
    parallel_for(count_, [&](Index list) {
      fill(list, points, lists.members.data() + lists.starts[list],
           lists.starts[list + 1] - lists.starts[list]);
    });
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
  struct Code {
    float squared_length, step;
  };

  // The row's offset from a list's centre. `spare` has room for one padded row.
  NEMBED_INLINE Code encode(const float* row, Index list, int levels, int zero, float* spare,
                            Word* out) const {
    const float* centre = &centres_[list * padded_];
    if constexpr (quantized) {
      const Extent extent = centre_row(row, centre, padded_, spare);
      return {extent.squared_length, quantize(spare, padded_, extent.largest, levels, zero, out)};
    } else {
      return {centre_row(row, centre, padded_, out).squared_length, 1};
    }
  }

  void fill(Index list, const Rows& points, const Id* members, Index size) {
    std::fill(panels_.begin() + starts_[list] * words_,
              panels_.begin() + starts_[list + 1] * words_, Word(0));
    Buffer<float> row(padded_, 0), spare(padded_);
    Buffer<Word> words(stride_);
    for (Index m = 0, column = starts_[list]; m < size; ++m, ++column) {
      if (m + 4 < size) prefetch(points.memory_of(members[m + 4]));
      points.read(ids_[column] = members[m], row.data());
      const Code code = encode(row.data(), list, point_levels, 0, spare.data(), words.data());
      lengths_[column] = code.squared_length;
      steps_[column] = -2 * code.step;
      for (Index w = 0; w < words_; ++w) panels_[place_in_panels(column, w, words_)] = words[w];
      if constexpr (quantized) {
        const auto* bytes = reinterpret_cast<const std::int8_t*>(words.data());
        biases_[column] = -query_zero * std::accumulate(bytes, bytes + padded_, 0);
      }
    }
  }

  class Block {
   public:
    Block(const InvertedLists& index, const Rows& queries, const Id* chosen, const Id* members,
          Index size, Index k)
        : index_(index),
          members_(members),
          queries_(size * index.padded_, 0),
          spare_(index.padded_),
          scores_(size * Shortlist::room(k)),
          ids_(scores_.size()),
          tiles_((size + tile_rows) * index.stride_, 0),
          codes_(size) {
      shortlists_.reserve(size);
      for (Index q = 0; q < size; ++q) {
        if (q + 4 < size) prefetch(queries.memory_of(chosen[members[q + 4]]));
        queries.read(chosen[members[q]], &queries_[q * index.padded_]);
        const Index first = q * Shortlist::room(k);
        shortlists_.emplace_back(k, &scores_[first], &ids_[first]);
      }
    }

    // Visits the lists that the queries rank from `first` to before `last`.
    void probe(Matrix<const Id> probes, Index first, Index last) {
      const Index count = std::min(last, probes.cols) - first, size = shortlists_.size();
      if (count <= 0) return;
      Buffer<Id> lists(size * count), owners(lists.size());
      for (Index q = 0; q < size; ++q) {
        std::copy_n(probes[members_[q]] + first, count, &lists[q * count]);
        std::fill_n(&owners[q * count], count, Id(q));
      }
      Groups visits(size * count, index_.count_ + 1,
                    [&](Index i) { return lists[i] < 0 ? index_.count_ : lists[i]; });
      for (Id& visit : visits.members) visit = owners[visit];
      for (Index list = 0; list < index_.count_; ++list) {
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
      for (Index v = 0; v < count; ++v) {
        codes_[v] = index_.encode(&queries_[visitors[v] * index_.padded_], list, query_levels,
                                  query_zero, spare_.data(), &tiles_[v * index_.stride_]);
      }
      const Index pass = round_up(words_per_pass / index_.words_ + 1, panel_width);
      for (Index first = index_.starts_[list]; first < index_.starts_[list + 1]; first += pass) {
        const Index last = std::min(index_.starts_[list + 1], first + pass);
        for (Index v = 0; v < count; v += tile_rows) {
          const int height = int(std::min<Index>(tile_rows, count - v));
          if (height > tile_rows / 2) {
            scan_tile<tile_rows>(v, visitors + v, height, first, last);
          } else {
            scan_tile<tile_rows / 2>(v, visitors + v, height, first, last);
          }
        }
      }
    }

    template <int Height>
    __attribute__((noinline)) void scan_tile(Index row, const Id* visitors, int count, Index begin,
                                             Index end) {
      const InvertedLists& index = index_;
      for (Index column = begin; column < end; column += panel_width) {
        Vec<Word> sums[Height][panel_vectors];
        NEMBED_UNROLL
        for (int r = 0; r < Height; ++r) {
          for (int v = 0; v < panel_vectors; ++v) sums[r][v] = load(&index.biases_[column + v * W]);
        }
        add_tile_product(&tiles_[row * index.stride_], index.stride_,
                         &index.panels_[column * index.words_], index.words_, sums);
        NEMBED_UNROLL
        for (int r = 0; r < Height; ++r) {
          if (r == count) break;
          V scores[panel_vectors];
          for (int v = 0; v < panel_vectors; ++v) {
            const V products = __builtin_convertvector(sums[r][v], V) * codes_[row + r].step;
            scores[v] = products * load(&index.steps_[column + v * W]) +
                        (codes_[row + r].squared_length + load(&index.lengths_[column + v * W]));
          }
          Shortlist& shortlist = shortlists_[visitors[r]];
          const V least = lane_min(scores[0], scores[1]);
          const float floor = quantized ? 0 : least_trusted_share * codes_[row + r].squared_length;
          if (any_lane(least <= std::max(shortlist.limit(), floor))) {
            if constexpr (!quantized) {
              if (any_lane(least < floor)) {
                for (int v = 0; v < panel_vectors; ++v)
                  scores[v] = by_differences(row + r, column, v * W);
              }
            }
            for (int v = 0; v < panel_vectors; ++v)
              shortlist.offer(lane_max(scores[v], V{}), load(&index.ids_[column + v * W]));
          }
        }
      }
    }

    __attribute__((noinline)) V by_differences(Index row, Index column, int lane) const {
      const Word* panel = &index_.panels_[column * index_.words_ + lane];
      V sums = load(&index_.ids_[column + lane]) < 0 ? splat<V>(INFINITY) : V{};
      for (Index w = 0; w < index_.words_; ++w) {
        const V differences = load(panel + w * panel_width) - tiles_[row * index_.stride_ + w];
        sums += differences * differences;
      }
      return sums;
    }

    const InvertedLists& index_;
    const Id* members_;
    Buffer<float> queries_, spare_, scores_;
    Buffer<Id> ids_;
    std::vector<Shortlist> shortlists_;
    Buffer<Word> tiles_;  // the visitors of one list, relative to its centre
    Buffer<Code> codes_;
  };

  Index count_, padded_, words_, stride_;
  Buffer<float> centres_;
  std::vector<Index> starts_;  // of each list, in whole panels of points
  Buffer<Word> panels_;
  Buffer<Word> biases_;  // take the queries' zero out of the products
  Buffer<float> lengths_, steps_;
  Buffer<Id> ids_;
};

}  // namespace

std::unique_ptr<IvfIndex> make_ivf_index(const Rows& points, const Id* list_of_point,
                                         Matrix<const float> centres, bool quantized) {
  // With more features, a sum of int8 products could pass 2^31.
  if (quantized && points.cols <= 1 << 17) {
    return std::make_unique<InvertedLists<Int8x4>>(points, list_of_point, centres);
  }
  return std::make_unique<InvertedLists<float>>(points, list_of_point, centres);
}

}  // namespace nembed
