// Finds each row's precision by Newton's method on its logarithm, within a bracket. A row has a
// lane to itself, and stops by itself, so its weights do not depend on the other rows.
#include <cmath>

#include "nembed/graph.hpp"
#include "simd/masks.hpp"
#include "simd/math.hpp"

namespace nembed {
namespace {

using V = Vec<float>;
constexpr int W = lanes<float>;

// With a row's energies scaled into [0, 1], a log precision from -10 to 58 goes from uniform
// weights to as sharp as a float can tell.
constexpr float least_log_precision = -10, largest_log_precision = 58, usual_log_precision = 1.5;
constexpr float tolerance = 2e-5f;
// Most rows need four steps. After these only halving is left, which always ends.
constexpr int most_newton_steps = 12;

// So large that any precision gives the weight 0, and so small that the product is finite.
constexpr float missing = 1e8f;

// Squared distances less the least, over the greatest. Subtracting before squaring keeps the digits
// in which distances differ.
template <class Real>
void set_energies(const Real* distances, int lane, Buffer<V>& energies) {
  const Index count = energies.size();
  double least = INFINITY, greatest = 0;
  for (Index j = 0; j < count; ++j) {
    least = std::min<double>(least, distances[j]);
    if (distances[j] < INFINITY) greatest = std::max<double>(greatest, distances[j]);
  }
  const double below = greatest > least ? greatest - least : 1;
  const double above = greatest > least ? greatest + least : 1;
  for (Index j = 0; j < count; ++j) {
    const double d = distances[j];
    energies[j][lane] = d < INFINITY ? float((d - least) / below * ((d + least) / above)) : missing;
  }
}

V precision_of(V log_precision) {
  return std::exp(largest_log_precision) * exp_minus(largest_log_precision - log_precision);
}

// Leaves each row's weights, not yet scaled, and returns their sums.
V solve(const Buffer<V>& energies, float entropy_wanted, Buffer<V>& weights) {
  V low = splat<V>(least_log_precision), high = splat<V>(largest_log_precision);
  V at = splat<V>(usual_log_precision);
  MaskOf<V> moves = splat<MaskOf<V>>(-1);
  for (int step = 0;; ++step) {
    const V precision = precision_of(at);
    V total{}, mean{}, square{};
    for (std::size_t j = 0; j < energies.size(); ++j) {
      const V exponent = lane_min(precision * energies[j], splat<V>(100));
      total += weights[j] = exp_minus(exponent);
      mean += weights[j] * exponent;
      square += weights[j] * exponent * exponent;
    }
    total = lane_max(total, splat<V>(1));  // only a row without neighbours has less
    mean /= total;
    const V excess = log_of(total) + mean - entropy_wanted;
    low = excess > 0 ? at : low;
    high = excess > 0 ? high : at;
    // The entropy falls at the rate of the exponents' variance.
    V next = at + excess / (square / total - mean * mean);
    if (step >= most_newton_steps) next = (low + high) / 2;
    next = ((next >= low) & (next <= high)) ? next : (low + high) / 2;
    moves &= lane_max(next - at, at - next) > tolerance;
    if (!any_lane(moves)) return total;
    at = moves ? next : at;
  }
}

}  // namespace

template <class Real>
void entropic_weights(Matrix<const Real> distances, double perplexity, float* weights) {
  const auto entropy_wanted = float(std::log(perplexity));
  parallel_chunks(distances.rows, 16 * W, [&](Index begin, Index end) {
    Buffer<V> energies(distances.cols, V{}), unscaled(distances.cols);
    for (Index first = begin; first < end; first += W) {
      const int count = int(std::min<Index>(W, end - first));
      for (int i = 0; i < count; ++i) set_energies(distances[first + i], i, energies);
      const V total = solve(energies, entropy_wanted, unscaled);
      for (Index j = 0; j < distances.cols; ++j) {
        const V weight = unscaled[j] / total;
        for (int i = 0; i < count; ++i) weights[(first + i) * distances.cols + j] = weight[i];
      }
    }
  });
}

template void entropic_weights(Matrix<const float>, double, float*);
template void entropic_weights(Matrix<const double>, double, float*);

}  // namespace nembed
