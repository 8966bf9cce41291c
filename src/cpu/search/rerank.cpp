// True distances to a few candidates each. Memory is the limit. Short rows are asked for well
// ahead. For long ones it pays that similar queries share candidates: a block of queries stays in
// the cache, and each candidate is read once for all.
#include "nembed/neighbors.hpp"
#include "search/byte_rows.hpp"
#include "search/shortlist.hpp"

namespace nembed {
namespace {

using V = Vec<float>;
constexpr int W = lanes<float>;

constexpr Index bytes_per_block = 800 << 10, most_pairs_per_block = 8192;
constexpr Index most_short_features = 256;
// Of short rows, so much is on its way from memory while one is measured.
constexpr Index bytes_ahead = 6 << 10;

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

// From a to factor * b, with at least one vector of features. Meanwhile asks for the start of
// `wanted`, a little at a time so that the requests never queue.
NEMBED_INLINE float squared_distance(const float* a, const float* b, float factor, Index features,
                                     std::span<const std::byte>& wanted) {
  V sums[4] = {};
  const auto difference = [&](Index f) { return load(a + f) - factor * load(b + f); };
  const auto add = [](V& sum, V along) { sum += along * along; };
  Index f = 0;
  for (; f + 4 * W <= features; f += 4 * W) {
    for (int v = 0; v < 4; ++v) add(sums[v], difference(f + v * W));
    if (constexpr std::size_t step = 4 * sizeof(V); wanted.size() >= step) {
      prefetch(wanted.first(step));
      wanted = wanted.subspan(step);
    }
  }
  for (; f + W <= features; f += W) add(sums[0], difference(f));
  if (f < features) {
    const auto is_new = lane_numbers<Vec<Id>>() >= Id(f + W - features);
    add(sums[1], is_new ? difference(features - W) : V{});
  }
  return lane_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

NEMBED_INLINE Vec<Id> sums_of_squares(Vec<std::uint8_t> bytes) {
  const auto pairs = std::bit_cast<Vec<std::uint16_t>>(bytes);
  const auto square = [](Vec<std::uint16_t> halves) {
#if defined(__AVX512BW__)
    const auto bits = std::bit_cast<__m512i>(halves);
    return std::bit_cast<Vec<Id>>(_mm512_madd_epi16(bits, bits));
#elif defined(__AVX2__)
    const auto bits = std::bit_cast<__m256i>(halves);
    return std::bit_cast<Vec<Id>>(_mm256_madd_epi16(bits, bits));
#else
    const auto squares = std::bit_cast<Vec<std::uint32_t>>(halves * halves);
    return std::bit_cast<Vec<Id>>((squares & 0xffff) + (squares >> 16));
#endif
  };
  return square(pairs & 255) + square(pairs >> 8);
}

NEMBED_INLINE Id squared_distance(const std::uint8_t* a, const std::uint8_t* b, Index features) {
  using Bytes = Vec<std::uint8_t>;
  constexpr int width = sizeof(Bytes);
  const auto difference = [&](Index f) {
    return lane_max(load(a + f), load(b + f)) - lane_min(load(a + f), load(b + f));
  };
  Vec<Id> sums{};
  Index f = 0;
  for (; f + width <= features; f += width) sums += sums_of_squares(difference(f));
  if (f < features) {
    const auto is_new = lane_numbers<Bytes>() >= std::uint8_t(f + width - features);
    sums += sums_of_squares(is_new ? difference(features - width) : Bytes{});
  }
  return lane_sum(sums);
}

// Some queries and their candidates, and the squared distances of those pairs.
struct Pairs {
  const Rows &queries, &points;
  const Id* chosen;
  Matrix<const Id> candidates;
  float* squared;
};

// Calls ask(query), and then measure(point) for each of its candidates.
template <class T, class Ask, class Measure>
NEMBED_INLINE void measure_in_turn(Pairs pairs, const T* values, const Ask& ask,
                                   const Measure& measure) {
  const Index features = pairs.points.cols, count = pairs.candidates.rows * pairs.candidates.cols;
  const Index ahead = 1 + bytes_ahead / (features * Index(sizeof(T)));
  const Id* ids = pairs.candidates.data;
  for (Index q = 0, pair = 0; q < pairs.candidates.rows; ++q) {
    if (q + 2 < pairs.candidates.rows) prefetch(pairs.queries.memory_of(pairs.chosen[q + 2]));
    ask(pairs.chosen[q]);
    for (const Index last = pair + pairs.candidates.cols; pair < last; ++pair) {
      const T* wanted = values + std::max(ids[std::min(pair + ahead, count - 1)], 0) * features;
      prefetch(std::as_bytes(std::span(wanted, features)));
      __builtin_prefetch(wanted + features - 1, 0, 2);
      if (ids[pair] >= 0) pairs.squared[pair] = measure(values + ids[pair] * features);
    }
  }
}

void measure_bytes(Pairs pairs) {
  const Index features = pairs.points.cols;
  const auto scale = float(pairs.points.factor * pairs.points.factor);
  const std::uint8_t *queries = plain_bytes(pairs.queries), *query = nullptr;
  measure_in_turn(
      pairs, plain_bytes(pairs.points), [&](Id id) { query = queries + id * features; },
      [&](const std::uint8_t* point) {
        return scale * float(squared_distance(query, point, features));
      });
}

void measure_short_floats(Pairs pairs, const float* values) {
  const Index features = pairs.points.cols;
  const auto factor = float(pairs.points.factor);
  Buffer<float> query(features);
  measure_in_turn(
      pairs, values, [&](Id id) { pairs.queries.read(id, query.data()); },
      [&](const float* point) {
        std::span<const std::byte> nothing;
        return squared_distance(query.data(), point, factor, features, nothing);
      });
}

// Floats are measured where they lie if `values` is given, and else read first.
void measure_by_candidate(Pairs pairs, const float* values) {
  const auto& [queries, points, chosen, candidates, squared] = pairs;
  const Index padded = round_up(points.cols, W), features = values ? points.cols : padded;
  const float factor = values ? float(points.factor) : 1;
  Buffer<float> block(candidates.rows * padded), copy(padded, 0);
  for (Index q = 0; q < candidates.rows; ++q) {
    if (q + 1 < candidates.rows) prefetch(queries.memory_of(chosen[q + 1]));
    store(&block[(q + 1) * padded - W], V{});
    queries.read(chosen[q], &block[q * padded]);
  }
  const Chains chained(candidates.data, candidates.rows * candidates.cols);
  const Index count = chained.chains.size();
  for (Index c = 0; c < count; ++c) {
    const auto [id, last] = chained.chains[c];
    if (!values) points.read(id, copy.data());
    const float* point = values ? values + id * features : copy.data();
    auto wanted = points.memory_of(chained.chains[std::min(c + 2, count - 1)].candidate);
    for (Id pair = last; pair >= 0; pair = chained.earlier[pair]) {
      const float* query = &block[pair / Id(candidates.cols) * padded];
      squared[pair] = squared_distance(query, point, factor, features, wanted);
    }
    prefetch(wanted);
  }
}

void measure(Pairs pairs) {
  const Rows &queries = pairs.queries, &points = pairs.points;
  if (plain_bytes(queries) && plain_bytes(points) && queries.factor == points.factor &&
      queries.origin == points.origin) {
    return measure_bytes(pairs);
  }
  const float* values = points.cols >= W ? scalable_floats(points) : nullptr;
  if (values && points.cols <= most_short_features) return measure_short_floats(pairs, values);
  measure_by_candidate(pairs, values);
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
  const Index size =
      std::min({bytes_per_block / (4 * round_up(points.cols, W)),
                most_pairs_per_block / candidates.cols, candidates.rows / (4 * thread_count())});
  parallel_chunks(candidates.rows, size + 1, [&](Index begin, Index end) {
    Buffer<float> squared((end - begin) * candidates.cols, INFINITY);
    measure({queries,
             points,
             chosen + begin,
             {candidates[begin], end - begin, candidates.cols},
             squared.data()});
    keep_nearest_of(candidates, squared.data(), begin, end, out);
  });
}

void keep_nearest(Matrix<const Id> candidates, const float* squared_distances, Nearest out) {
  parallel_chunks(candidates.rows, 1024, [&](Index begin, Index end) {
    keep_nearest_of(candidates, squared_distances + begin * candidates.cols, begin, end, out);
  });
}

}  // namespace nembed
