// What the CPU and the GPU share of UMAP's weights. Like descent.hpp, it includes nothing.
#pragma once

#ifndef NEMBED_SHARED
#define NEMBED_SHARED
#endif

namespace nembed::fuzzy {

// The logarithm of mean / sigma is bisected between these. UMAP keeps sigma above mean / 1000.
constexpr float least_log_precision = -9, greatest_log_precision = 6.9077553f;
constexpr int halvings = 20;
// So large that any precision gives the weight 0, and so small that the product is finite.
constexpr float missing = 1e8f;

// Writes max(d - rho, 0) over the row's mean distance to out[0], out[stride], ...
NEMBED_SHARED inline void write_excesses(const double* distances, long long count,
                                         double connectivity, float* out, long long stride) {
  long long zeros = 0, known = 0;
  double mean = 0;
  for (long long j = 0; j < count && distances[j] <= 1.7e308; ++j, ++known) {
    zeros += distances[j] == 0;
    mean += distances[j] / double(count + 1);  // UMAP counts the point itself, at distance 0
  }
  const auto positive = double(known - zeros);
  const double rank = connectivity < positive ? connectivity : positive;
  const auto below = static_cast<long long>(rank);
  double rho = below > 0 ? distances[zeros + below - 1] : 0;
  if (rank > double(below)) rho += (rank - double(below)) * (distances[zeros + below] - rho);
  for (long long j = 0; j < count; ++j) {
    out[j * stride] = j >= known           ? missing
                      : distances[j] > rho ? float((distances[j] - rho) / mean)
                                           : 0;
  }
}

}  // namespace nembed::fuzzy
