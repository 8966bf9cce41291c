// Finds each row's precision by bisection on its logarithm, one row to a lane.
#include <cmath>

#include "nembed/graph.hpp"
#include "simd/math.hpp"

namespace nembed {
namespace {

using V = Vec<float>;
constexpr int W = lanes<float>;

// With a row's energies scaled into [0, 1], a log precision from -10 to 58 goes from uniform
// weights to as sharp as a float can tell. 22 halvings leave an error of 2e-5 in it.
constexpr float largest_log_precision = 58, log_precision_range = 68;
constexpr int halvings = 22;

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

}  // namespace

template <class Real>
void entropic_weights(Matrix<const Real> distances, double perplexity, float* weights) {
  const auto entropy_wanted = float(std::log(perplexity));
  parallel_chunks(distances.rows, 16 * W, [&](Index begin, Index end) {
    Buffer<V> energies(distances.cols, V{});
    for (Index first = begin; first < end; first += W) {
      const int count = int(std::min<Index>(W, end - first));
      for (int i = 0; i < count; ++i) set_energies(distances[first + i], i, energies);

      V log_precision = splat<V>(largest_log_precision - log_precision_range / 2), precision, total;
      float move = log_precision_range / 4;
      for (int step = 0; step < halvings; ++step, move /= 2) {
        precision = precision_of(log_precision);
        V mean{};
        total = V{};
        for (const V& energy : energies) {
          const V exponent = lane_min(precision * energy, splat<V>(100)),
                  weight = exp_minus(exponent);
          total += weight;
          mean += weight * exponent;
        }
        total = lane_max(total, splat<V>(1));  // only a row without neighbours has less
        const V entropy = log_and_inverse(total).log + mean / total;
        log_precision += entropy > entropy_wanted ? splat<V>(move) : splat<V>(-move);
      }
      for (Index j = 0; j < distances.cols; ++j) {
        const V weight = exp_minus(precision * energies[j]) / total;
        for (int i = 0; i < count; ++i) weights[(first + i) * distances.cols + j] = weight[i];
      }
    }
  });
}

template void entropic_weights(Matrix<const float>, double, float*);
template void entropic_weights(Matrix<const double>, double, float*);

}  // namespace nembed
