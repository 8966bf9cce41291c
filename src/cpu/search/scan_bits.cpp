// Sets, transposed: a vector holds one feature of a block of points, a bit for each. Adding the
// vectors of a query's features, as columns of binary digits, counts what it shares with every
// point of the block at once. So the cost follows the query's members, not all features.
#include "search/scan_bits.hpp"

#include <utility>

#include "runtime/groups.hpp"
#include "search/ranking.hpp"
#include "search/terms.hpp"
#include "simd/masks.hpp"

namespace nembed {
namespace {

using Word = std::uint64_t;
using V = Vec<Word>;
constexpr Index W = lanes<Word>, block_size = 64 * W;
// A block is read from memory once for all queries of a task.
constexpr Index most_queries_per_task = 512;
// A task that adds many more vectors than this would not notice an interrupt.
constexpr double most_additions_per_task = 2e8;

template <class Visit>
NEMBED_INLINE void each_member(const Word* words, Index count, const Visit& visit) {
  for (Index w = 0; w < count; ++w) {
    for (Word left = words[w]; left; left &= left - 1) visit(64 * w + std::countr_zero(left));
  }
}

// Rows by their number of members, which alone bounds a distance.
struct BySize {
  BySize(BitPoints points, std::span<const Id> rows) : sizes(rows.size(), 0) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      for (Index w = 0; w < points.cols; ++w) sizes[i] += std::popcount(points[rows[i]][w]);
    }
    order = Groups(rows.size(), 64 * points.cols + 1, [&](Index i) { return sizes[i]; }).members;
    std::sort(sizes.begin(), sizes.end());
  }

  std::vector<Index> sizes;  // rising
  Buffer<Id> order;          // places in `rows`
};

// Adds a and b to a digit, and returns the carry.
NEMBED_INLINE V add_two(V& digit, V a, V b) {
#if defined(__AVX512F__)
  // The majority of three bits and their parity, for which GCC takes twice the instructions.
  const auto x = __m512i(digit), y = __m512i(a), z = __m512i(b);
  digit = V(_mm512_ternarylogic_epi64(x, y, z, 0x96));
  return V(_mm512_ternarylogic_epi64(y, x, z, 0xe8));
#else
  const V odd = a ^ b, carry = (a & b) | (odd & digit);
  digit ^= odd;
  return carry;
#endif
}

NEMBED_INLINE Index count_of(V set) {
  Index count = 0;
  for (int w = 0; w < W; ++w) count += std::popcount(set[w]);
  return count;
}

// What a query shares with each point of a block. A fixed number of `Digits` stays in
// registers; 0 stands for any number.
template <int Digits>
class Counts {
 public:
  // `offsets` are those of the query's features in the block, in eights.
  NEMBED_INLINE Counts(const Word* block, std::span<const std::uint32_t> offsets, int digits)
      : digits_(digits) {
    V ones{}, twos{}, fours{};
    for (int d = 3; d < this->digits(); ++d) bits_[d] = V{};
    for (const std::uint32_t *at = offsets.data(), *end = at + offsets.size(); at < end; at += 8) {
      const auto add_four = [&](const std::uint32_t* four) {
        const V a = add_two(ones, load(block + four[0]), load(block + four[1]));
        return add_two(twos, a, add_two(ones, load(block + four[2]), load(block + four[3])));
      };
      const V a = add_four(at);
      V carry = add_two(fours, a, add_four(at + 4));
      for (int d = 3; d < this->digits(); ++d) carry &= std::exchange(bits_[d], bits_[d] ^ carry);
    }
    bits_[0] = ones, bits_[1] = twos, bits_[2] = fours;
  }

  int digits() const { return Digits ? Digits : digits_; }

  // `least` must fit into the digits.
  NEMBED_INLINE V at_least(Index least) const {
    V enough = ~V{};
    for (int d = 0; d < digits(); ++d) {
      const V is_zero = splat<V>(Word(least >> d & 1) - 1);
      enough = (enough & bits_[d]) | (is_zero & (enough | bits_[d]));
    }
    return enough;
  }

  // The k points that share most, and those that tie with the last of them.
  NEMBED_INLINE V highest(Index k) const {
    Index least = 0;
    for (int d = digits() - 1; d >= 0; --d)
      least |= Index(count_of(at_least(least | Index{1} << d)) >= k) << d;
    return at_least(least);
  }

  // Calls visit(point, count).
  template <class Visit>
  NEMBED_INLINE void for_each(V points, const Visit& visit) const {
    std::array<Word, W> words[Digits ? Digits : 64];
    for (int d = 0; d < digits(); ++d) store(words[d].data(), bits_[d]);
    each_member(std::bit_cast<std::array<Word, W>>(points).data(), W, [&](Index i) {
      Index count = 0;
      for (int d = 0; d < digits(); ++d) count |= Index(words[d][i >> 6] >> (i & 63) & 1) << d;
      visit(i, count);
    });
  }

 private:
  V bits_[Digits ? Digits : 64];
  int digits_;
};

struct Block {
  const Word* words;
  const Index* sizes;  // rising
  const Id* ids;
  Index count;
};

class Query {
 public:
  Query(bool is_jaccard, const Word* words, Index count, Index k, std::uint64_t hash)
      : is_jaccard_(is_jaccard), k_(k) {
    each_member(words, count, [&](Index feature) { offsets_.push_back(feature * W); });
    size_ = offsets_.size();
    offsets_.resize(round_up(size_, 8), 64 * count * W);  // a feature that no point has
    ranking.start(k, hash);
  }

  Ranking ranking;

  NEMBED_INLINE void meet(const Block& block) {
    if (needed_in(block) > std::min(size_, block.sizes[block.count - 1])) return;
    if (size_ < (1 << usual_digits)) return meet<usual_digits>(block);
    meet<0>(block);
  }

 private:
  static constexpr int usual_digits = 6;

  Index needed_in(const Block& block) const {
    return Index(std::max(0.0, slope_ * double(size_ + block.sizes[0]) + offset_));
  }

  template <int Digits>
  NEMBED_INLINE void meet(const Block& block) {
    const Counts<Digits> shared(block.words, offsets_, int(std::bit_width(Word(size_))));
    V passing = shared.at_least(needed_in(block));
    if (!any_lane(std::bit_cast<Vec<Id>>(passing) != 0)) return;
    if (count_of(passing) > 2 * k_) {
      // The likeliest leave a limit that spares most of the others.
      const V likeliest = shared.highest(k_);
      offer(block, shared, likeliest);
      passing = shared.at_least(std::min(needed_in(block), size_)) & ~likeliest;
    }
    offer(block, shared, passing);
  }

  template <int Digits>
  NEMBED_INLINE void offer(const Block& block, const Counts<Digits>& counts, V points) {
    counts.for_each(points, [&](Index i, Index shared) {
      if (i >= block.count) return;
      const auto either = double(size_ + block.sizes[i] - shared);
      const double differing = either - double(shared);
      ranking.offer(is_jaccard_ ? Jaccard::total(Tally<double>{differing, either}) : differing,
                    block.ids[i]);
    });
    // Within the limit, a point shares at least slope * (both sizes) + offset members. That is
    // rounded up, but for a margin.
    const double limit = std::min(ranking.limit(), is_jaccard_ ? 1 : 0x1p60);
    slope_ = is_jaccard_ ? (1 - limit) / (2 - limit) : 0.5;
    offset_ = (is_jaccard_ ? 0 : -limit / 2) + 0.999;
  }

  bool is_jaccard_;
  std::vector<std::uint32_t> offsets_;  // of its features in a block
  Index k_, size_;
  double slope_ = 0, offset_ = 0;
};

}  // namespace

void scan_bits(Measure measure, const Asked& asked, BitPoints points, std::span<const Id> members,
               Id first, Ranked out) {
  const auto queries = std::get<BitPoints>(asked.points);
  const BySize known(points, members), asking(queries, asked.chosen);
  const Index size = members.size(), blocks = chunk_count(size, block_size);
  const Index stride = (64 * points.cols + 1) * W;
  Buffer<Word> transposed(blocks * stride);
  Buffer<Id> ids(size);
  parallel_chunks(size, block_size, [&](Index begin, Index end) {
    Word* block = &transposed[begin / block_size * stride];
    std::fill_n(block, stride, 0);
    for (Index i = 0; i < end - begin; ++i) {
      const Id member = members[known.order[begin + i]];
      ids[begin + i] = first + member;
      each_member(points[member], points.cols,
                  [&](Index feature) { block[feature * W + i / 64] |= Word{1} << i % 64; });
    }
  });

  const double additions = double(blocks * (asking.sizes[asking.sizes.size() / 2] + 8) + 1);
  const Index step = std::min({most_queries_per_task, Index(most_additions_per_task / additions),
                               Index(asked.chosen.size()) / (4 * thread_count())});
  parallel_chunks(asked.chosen.size(), step + 1, [&](Index begin, Index end) {
    std::vector<Query> task;
    for (Index q = begin; q < end; ++q) {
      const Id query = asked.chosen[asking.order[q]];
      task.emplace_back(measure.kind == Measure::jaccard, queries[query], queries.cols,
                        out.ids.cols, asked.hashes[query]);
    }
    // Points of the queries' own size go first, and leave a limit that few others pass.
    const auto alike = std::ranges::lower_bound(known.sizes, asking.sizes[(begin + end) / 2]);
    const Index middle = (alike - known.sizes.begin()) / block_size;
    std::vector<Index> turns;
    for (Index turn = 0; turn <= 2 * blocks; ++turn) {
      const Index b = turn % 2 ? middle - turn / 2 - 1 : middle + turn / 2;
      if (b >= 0 && b < blocks) turns.push_back(b);
    }
    const std::size_t piece = round_up(chunk_count(stride * sizeof(Word), task.size()), 64);
    for (Index turn = 0; turn < blocks; ++turn) {
      const Index at = turns[turn] * block_size, next = turns[std::min(turn + 1, blocks - 1)];
      const Block block{&transposed[turns[turn] * stride], &known.sizes[at], &ids[at],
                        std::min(block_size, size - at)};
      auto wanted = std::as_bytes(std::span(&transposed[next * stride], stride));
      for (Query& query : task) {
        // Meanwhile the next block comes from memory, a little at a time.
        prefetch(wanted.first(std::min(piece, wanted.size())));
        wanted = wanted.subspan(std::min(piece, wanted.size()));
        query.meet(block);
      }
    }
    for (Index q = begin; q < end; ++q) task[q - begin].ranking.finish(out, asking.order[q]);
  });
}

}  // namespace nembed
