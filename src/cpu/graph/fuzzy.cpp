// Finds each row's 1 / sigma by bisection on its logarithm, one row to a lane.
#include "../../shared/fuzzy.hpp"

#include <cmath>

#include "nembed/graph.hpp"
#include "simd/math.hpp"

namespace nembed {

void fuzzy_weights(Matrix<const double> distances, double connectivity, double total,
                   float* weights) {
  using namespace fuzzy;
  using V = Vec<float>;
  constexpr int W = lanes<float>;
  const Index k = distances.cols;
  parallel_chunks(distances.rows, 16 * W, [&](Index begin, Index end) {
    Buffer<float> excesses(k * W, 0);
    for (Index first = begin; first < end; first += W) {
      const int count = int(std::min<Index>(W, end - first));
      for (int i = 0; i < count; ++i) {
        write_excesses(distances[first + i], k, connectivity, &excesses[i], W);
      }
      const auto weight = [&](V precision, Index j) {
        return exp_minus(lane_min(precision * load(&excesses[j * W]), splat<V>(100)));
      };
      // How far the log precision lies below the greatest.
      float move = (greatest_log_precision - least_log_precision) / 2;
      V below = splat<V>(move), precision;
      for (int step = 0; step < halvings; ++step) {
        precision = std::exp(greatest_log_precision) * exp_minus(below);
        V sum{};
        for (Index j = 0; j < k; ++j) sum += weight(precision, j);
        move /= 2;
        below += sum > float(total) ? splat<V>(-move) : splat<V>(move);
      }
      for (Index j = 0; j < k; ++j) {
        const V column = weight(precision, j);
        for (int i = 0; i < count; ++i) weights[(first + i) * k + j] = column[i];
      }
    }
  });
}

}  // namespace nembed
