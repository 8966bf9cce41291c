// The user's data, read in place as in include/nembed/rows.hpp. It is of the type VALUE, or halves
// if HALF is set, and WIDE is a floating type that holds it.
#include "common.cuh"

DEVICE WIDE number(VALUE value) {
#if HALF
  const int size = value & 0x7fff;
  const int bits = (size << 13) + ((size >= 0x7c00 ? 224 : 112) << 23);
  const float magnitude = size < 0x400 ? float(size) / 16777216 : __int_as_float(bits);
  return value & 0x8000 ? -magnitude : magnitude;
#else
  return WIDE(value);
#endif
}

struct Rows {
  const VALUE* values;
  Index width;
  double factor;
  const double* origin;
  const double* terms;  // for directions: each row's scale, mean and inverse length

  DEVICE float at(Index row, Index f) const {
    const WIDE value = number(values[row * width + f]);
    if (!terms) {
      const WIDE farthest = WIDE(1LL << 52),
                 moved = WIDE(factor) * value - WIDE(origin ? origin[f] : 0);
      return float(lesser(greater(moved, -farthest), farthest));
    }
    const double* own = terms + 3 * row;
    if (own[2] > 0) return float((own[0] * value - own[1]) * own[2]);
    return float((__popcll((f + 1) * 0x9E3779B97F4A7C15u) & 1 ? 1 : -1) / sqrt(double(width)));
  }
};

KERNEL largest_magnitude(const VALUE* values, Index size, double* parts) {
  double own = 0;
  for (Index i = thread_number(); i < size; i += thread_total()) {
    own = largest_of(own, fabs(double(number(values[i]))));
  }
  own = block_largest(own);
  if (threadIdx.x == 0) parts[blockIdx.x] = own;
}

// A block for each row.
KERNEL direction_terms(const VALUE* values, Index width, Index centres, double* terms) {
  const VALUE* row = values + blockIdx.x * width;
  double largest = 0, shifted = 0, squared = 0;
  for (Index f = threadIdx.x; f < width; f += block_size) {
    largest = greater(largest, fabs(double(number(row[f]))));
  }
  int exponent;
  frexp(block_largest(largest), &exponent);
  const double scale = ldexp(1.0, -greater(exponent, -1000));
  // Taking the first entry off leaves a constant row exactly zero.
  const double first = centres ? scale * number(row[0]) : 0;
  for (Index f = threadIdx.x; centres && f < width; f += block_size) {
    shifted += scale * number(row[f]) - first;
  }
  const double mean = first + block_sum(shifted) / double(width);
  for (Index f = threadIdx.x; f < width; f += block_size) {
    squared += (scale * number(row[f]) - mean) * (scale * number(row[f]) - mean);
  }
  squared = block_sum(squared);
  if (threadIdx.x > 0) return;
  double* own = terms + 3 * Index(blockIdx.x);
  own[0] = scale;
  own[1] = mean;
  own[2] = squared > 0 ? 1 / sqrt(squared) : 0;
}

// Feature f of row chosen[i] goes to out[i * row_stride + f * feature_stride].
KERNEL read_rows(const VALUE* values, Index width, double factor, const double* origin,
                 const double* terms, const Id* chosen, Index count, Index row_stride,
                 Index feature_stride, float* out) {
  const Index i = thread_number() / width, f = thread_number() % width;
  if (i >= count) return;
  const Rows rows = {values, width, factor, origin, terms};
  out[i * row_stride + f * feature_stride] = rows.at(chosen[i], f);
}

// A block measures 32 pairs, each by 32 threads that read side by side.
KERNEL measure(const VALUE* values, Index width, double factor, const double* origin,
               const double* terms, const float* queries, const Id* candidates, Index per_query,
               Index pair_count, float* squared_distances) {
  constexpr int side = 32;
  __shared__ float parts[side][side + 1];
  const Rows rows = {values, width, factor, origin, terms};
  const Index first = Index(blockIdx.x) * side;
  const int count = int(lesser<Index>(side, pair_count - first)), lane = threadIdx.x % side;
  for (int slot = threadIdx.x / side; slot < count; slot += block_size / side) {
    const Id point = candidates[first + slot];
    const float* query = queries + (first + slot) / per_query * width;
    float sum = point < 0 ? infinity() : 0;
    for (Index f = lane; point >= 0 && f < width; f += side) {
      const float difference = query[f] - rows.at(point, f);
      sum += difference * difference;
    }
    parts[slot][lane] = sum;
  }
  __syncthreads();
  if (int(threadIdx.x) >= count) return;
  float sum = 0;
  for (int i = 0; i < side; ++i) sum += parts[threadIdx.x][i];
  squared_distances[first + threadIdx.x] = sum;
}
