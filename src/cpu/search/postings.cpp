// A sparse query adds up its products with the points, one feature's postings at a time.
#include "search/meters.hpp"
#include "search/ranking.hpp"
#include "search/shortlist.hpp"

namespace nembed {
namespace {

// A distance from products stands if its rounding is below this share of it.
constexpr double trusted_error = 1e-11;

// One feature of a query.
struct Feature {
  Index first, count;
  float value;
};

// Cuts the features' postings to `budget` in all. Those that are short for their weight stay whole,
// and the rest share what is left by weight.
void share_out(std::vector<Feature>& features, Index budget) {
  const auto weight = [](Feature feature) { return std::abs(double(feature.value)) + 1e-30; };
  std::sort(features.begin(), features.end(), [&](Feature a, Feature b) {
    return std::pair(double(a.count) / weight(a), a.first) <
           std::pair(double(b.count) / weight(b), b.first);
  });
  double weight_left = 0;
  for (const Feature feature : features) weight_left += weight(feature);
  for (Feature& feature : features) {
    const double share = weight(feature) / std::max(weight_left, weight(feature));
    feature.count = std::min(feature.count, Index(share * double(budget)));
    budget -= feature.count;
    weight_left -= weight(feature);
  }
}

}  // namespace

void search_postings(const Asked& asked, SparsePoints points, SparsePoints postings,
                     const double* squared_lengths, Ranked out) {
  using V = Vec<double>;
  constexpr int W = lanes<double>;
  const auto queries = std::get<SparsePoints>(asked.points);
  Buffer<double> lengths(round_up(points.rows, W), INFINITY);
  std::copy_n(squared_lengths, points.rows, lengths.begin());
  Index longest = 0;
  for (Index n = 0; n < points.rows; ++n)
    longest = std::max(longest, points.starts[n + 1] - points.starts[n]);
  parallel_chunks(asked.chosen.size(), 16, [&](Index begin, Index end) {
    Buffer<double> products(lengths.size(), 0);
    SparseMeter meter(Squares{}, queries, points);
    Ranking ranking;
    for (Index q = begin; q < end; ++q) {
      const Id query = asked.chosen[q];
      double own = 0;
      for (Index e = queries.starts[query]; e < queries.starts[query + 1]; ++e) {
        const double value = queries.values[e];
        const Index last = postings.starts[queries.columns[e] + 1];
        own += value * value;
        for (Index p = postings.starts[queries.columns[e]]; p < last; ++p)
          products[postings.columns[p]] += value * postings.values[p];
      }
      // Bounds the error of |a|^2 + |b|^2 - 2 a.b, as a share of |a|^2 + |b|^2.
      const double rounding =
          0x1p-52 * double(longest + queries.starts[query + 1] - queries.starts[query] + 4);
      meter.ask(query);
      ranking.start(out.ids.cols, asked.hashes[query]);
      for (Index n = 0; n < Index(lengths.size()); n += W) {
        const V both = own + load(&lengths[n]), twice = 2 * load(&products[n]);
        const V least = both * (1 - rounding) - twice;
        store(&products[n], V{});
        if (!any_lane(std::bit_cast<Vec<Id>>(least <= ranking.limit()))) continue;
        for (int i = 0; i < W; ++i) {
          if (least[i] > ranking.limit() || lengths[n + i] == INFINITY) continue;
          const bool stands = rounding * both[i] < trusted_error * least[i];
          ranking.offer(stands ? both[i] - twice[i] : meter.to(Id(n + i)), Id(n + i));
        }
      }
      ranking.finish(out, q);
    }
  });
}

void skim_postings(const Asked& asked, SparseRows postings, std::span<const float> squared_lengths,
                   Index budget, Matrix<Id> out) {
  using V = Vec<float>;
  using Bits = Vec<std::uint32_t>;
  constexpr int W = lanes<float>;
  const auto queries = std::get<SparsePoints>(asked.points);
  const Index size = squared_lengths.size(), k = out.cols;
  // Under the cosine, which spares a look-up far away in memory for each point.
  const bool are_equally_long =
      std::ranges::adjacent_find(squared_lengths, std::not_equal_to{}) == squared_lengths.end();
  // Each task clears a product for every point, which must not outweigh its queries.
  parallel_chunks(out.rows, std::max<Index>(64, size / 512), [&](Index begin, Index end) {
    Buffer<float> products(size, 0), partial(budget + W), scores(Shortlist::room(k)), spare(k);
    Buffer<Id> touched(budget + W, 0), ids(scores.size());
    std::vector<Feature> features;
    for (Index q = begin; q < end; ++q) {
      const Id query = asked.chosen[q];
      float own = 0;
      features.clear();
      for (Index e = queries.starts[query]; e < queries.starts[query + 1]; ++e) {
        const Index* starts = postings.starts + queries.columns[e];
        features.push_back({starts[0], starts[1] - starts[0], float(queries.values[e])});
        own += features.back().value * features.back().value;
      }
      share_out(features, budget);
      Index count = 0;
      for (const auto [first, length, value] : features) {
        for (Index p = first; p < first + length; ++p) {
          float& product = products[touched[count] = postings.columns[p]];
          count += product == 0;
          product += value * postings.values[p];
        }
      }
      for (Index i = 0; i < count; ++i) {
        const float length = squared_lengths[are_equally_long ? 0 : touched[i]];
        partial[i] = length - 2 * std::exchange(products[touched[i]], 0);
      }
      store(&partial[count], splat<V>(INFINITY));
      Shortlist shortlist(k, scores.data(), ids.data());
      for (Index i = 0; i < count; i += W) {
        // The last bits become a hash, so that ties favour no points.
        const Bits hash = (load_as<Bits>(&touched[i]) ^ std::uint32_t(asked.hashes[query]));
        const V noise = __builtin_convertvector(Vec<Id>(hash * 0x9E3779B9u >> 20), V);
        shortlist.offer(lane_max(own + load(&partial[i]), V{}) * (1 + 0x1p-23f * noise),
                        load(&touched[i]));
      }
      shortlist.finish(out[q], spare.data());
    }
  });
}

}  // namespace nembed
