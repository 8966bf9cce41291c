// True distances to a few candidates each. Memory is the limit, and similar queries share
// candidates: so a block of queries stays in the cache, and each candidate is read once for all.
#include "nembed/neighbors.hpp"
#include "search/shortlist.hpp"

namespace nembed {
namespace {

using V = Vec<float>;
constexpr int W = lanes<float>;

constexpr Index bytes_per_block = 800 << 10, most_pairs_per_block = 8192;

// The pairs of a block, chained by candidate.
class Chains {
 public:
  struct Chain {
    Id candidate = -1, last = -1;
  };

  Chains(const Id* candidates, Index count) : earlier(count) {
    const int bits = std::bit_width(std::uint64_t(2 * count));
    std::vector<Chain> slots(Index{1} << bits);
    Buffer<Id> used(count + 1);
    Index size = 0;
    for (Index pair = 0; pair < count; ++pair) {
      const Id id = candidates[pair];
      if (id < 0) continue;
      std::size_t slot = id * 0x9E3779B97F4A7C15u >> (64 - bits);
      while ((slots[slot].candidate >= 0) & (slots[slot].candidate != id))
        slot = (slot + 1) & (slots.size() - 1);
      used[size] = Id(slot);
      size += slots[slot].candidate < 0;
      earlier[pair] = slots[slot].last;
      slots[slot] = {id, Id(pair)};
    }
    for (Index i = 0; i < size; ++i) chains.push_back(slots[used[i]]);
  }

  std::vector<Chain> chains;
  Buffer<Id> earlier;
};

// Meanwhile asks for the start of `wanted`, a little at a time so that the requests never queue.
NEMBED_INLINE float squared_distance(const float* a, const float* b, Index padded,
                                     std::span<const std::byte>& wanted) {
  V sums[4] = {};
  const auto add = [&](V& sum, Index f) {
    const V difference = load(a + f) - load(b + f);
    sum += difference * difference;
  };
  Index f = 0;
  for (; f + 4 * W <= padded; f += 4 * W) {
    for (int v = 0; v < 4; ++v) add(sums[v], f + v * W);
    if (constexpr std::size_t step = 4 * sizeof(V); wanted.size() >= step) {
      prefetch(wanted.first(step));
      wanted = wanted.subspan(step);
    }
  }
  for (; f < padded; f += W) add(sums[0], f);
  return lane_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

// `squared` holds the distances of the candidates from row `begin` on.
void keep_nearest_of(Matrix<const Id> candidates, const float* squared, Index begin, Index end,
                     Nearest out) {
  const Index k = out.ids.cols, width = candidates.cols;
  Buffer<float> given(round_up(width, W), INFINITY), scores(Shortlist::room(k));
  Buffer<Id> numbers(given.size(), 0), ids(scores.size());
  for (Index q = begin; q < end; ++q, squared += width) {
    std::copy_n(candidates[q], width, numbers.begin());
    std::copy_n(squared, width, given.begin());
    Shortlist shortlist(k, scores.data(), ids.data());
    for (Index c = 0; c < width; c += W) shortlist.offer(load(&given[c]), load(&numbers[c]));
    shortlist.finish(out.ids[q], out.squared_distances + q * k);
  }
}

}  // namespace

void rerank(const Rows& queries, const Id* chosen, const Rows& points, Matrix<const Id> candidates,
            Nearest out) {
  const Index padded = round_up(points.cols, W);
  const Index size =
      std::min({bytes_per_block / (4 * padded), most_pairs_per_block / candidates.cols,
                candidates.rows / (4 * thread_count())});
  parallel_chunks(candidates.rows, size + 1, [&](Index begin, Index end) {
    Buffer<float> block((end - begin) * padded), point(padded, 0);
    for (Index q = begin; q < end; ++q) {
      store(&block[(q - begin + 1) * padded - W], V{});
      queries.read(chosen[q], &block[(q - begin) * padded]);
    }
    Buffer<float> squared((end - begin) * candidates.cols, INFINITY);
    const Chains pairs(candidates[begin], squared.size());
    const Index count = pairs.chains.size();
    for (Index c = 0; c < count; ++c) {
      points.read(pairs.chains[c].candidate, point.data());
      auto wanted = points.memory_of(pairs.chains[std::min(c + 2, count - 1)].candidate);
      for (Id pair = pairs.chains[c].last; pair >= 0; pair = pairs.earlier[pair]) {
        const float* query = &block[pair / Id(candidates.cols) * padded];
        squared[pair] = squared_distance(query, point.data(), padded, wanted);
      }
      prefetch(wanted);
    }
    keep_nearest_of(candidates, squared.data(), begin, end, out);
  });
}

void keep_nearest(Matrix<const Id> candidates, const float* squared_distances, Nearest out) {
  parallel_chunks(candidates.rows, 1024, [&](Index begin, Index end) {
    keep_nearest_of(candidates, squared_distances + begin * candidates.cols, begin, end, out);
  });
}

}  // namespace nembed
