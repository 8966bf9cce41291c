// What every kernel shares. They include no library, so NVRTC needs no headers, and they use no
// warp intrinsics, so a host can run them for the tests.
//
// Python defines what a file asks for: REAL (float or double), DIM, and so on. Scalar arguments are
// all Index or double. Sums are added in a fixed order or as integers, so runs repeat bit for bit.
#pragma once

#define KERNEL extern "C" __global__ void
#define DEVICE __device__ __forceinline__
#define NEMBED_SHARED __device__

using Index = long long;
using Id = int;
using Key = unsigned long long;

constexpr int block_size = 128;

DEVICE Index thread_number() { return Index(blockIdx.x) * block_size + threadIdx.x; }
DEVICE Index thread_total() { return Index(gridDim.x) * block_size; }
DEVICE float infinity() { return __int_as_float(0x7f800000); }

template <class T>
DEVICE T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
DEVICE T greater(T a, T b) {
  return a < b ? b : a;
}

// Every thread of the block must call it, and gets the result.
template <class T, class Operation>
DEVICE T over_block(T own, Operation operation) {
  __shared__ T parts[block_size];
  __syncthreads();
  parts[threadIdx.x] = own;
  for (int half = block_size / 2; half > 0; half /= 2) {
    __syncthreads();
    if (int(threadIdx.x) < half) {
      parts[threadIdx.x] = operation(parts[threadIdx.x], parts[threadIdx.x + half]);
    }
  }
  __syncthreads();
  return parts[0];
}

DEVICE double block_sum(double own) {
  return over_block(own, [](double a, double b) { return a + b; });
}

// Unlike `greater`, it keeps a NaN.
DEVICE double largest_of(double a, double b) { return a > b || a != a ? a : b; }

DEVICE double block_largest(double own) {
  return over_block(own, [](double a, double b) { return largest_of(a, b); });
}
