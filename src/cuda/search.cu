// Keeps each query's nearest points. A distance and an id make one key, so ties go to the lower id
// and the order in which threads offer them does not matter.
#include "common.cuh"

DEVICE Key key_of(float squared, Id id) {
  return Key(__float_as_int(squared)) << 32 | unsigned(id);
}

DEVICE int rank_of(Key key, const Key* keys, int count) {
  int rank = 0;
  for (int i = 0; i < count; ++i) rank += keys[i] < key;
  return rank;
}

// A block takes one query after another, and its threads a point each. `columns` has a row for each
// feature, with the points in the order of their lists. `scratch` has 2 (2 k + block_size) keys for
// each block. The results must come filled with -1 at infinity.
KERNEL search_lists(const float* columns, Index point_count, Index width, const Id* ids,
                    const Index* starts, const float* queries, const Id* probes, Index size,
                    Index probe_count, Index k, Key* scratch, Id* found, float* squared_distances) {
  __shared__ int count;
  const Index room = 2 * k + block_size;
  Key *keys = scratch + 2 * room * blockIdx.x, *spare = keys + room;
  const int own = threadIdx.x;

  // Sorts the least k of the `held` keys to the front.
  const auto cut = [&](int held) {
    for (int i = own; i < held; i += block_size) {
      if (const int rank = rank_of(keys[i], keys, held); rank < k) spare[rank] = keys[i];
    }
    Key* const sorted = spare;
    spare = keys;
    keys = sorted;
    if (own == 0) count = lesser(held, int(k));
    __syncthreads();
  };

  for (Index q = blockIdx.x; q < size; q += gridDim.x) {
    if (own == 0) count = 0;
    __syncthreads();
    const float* query = queries + q * width;
    Key limit = key_of(infinity(), 0);
    int held = 0;
    for (Index probe = 0; probe < probe_count; ++probe) {
      const Id list = probes[q * probe_count + probe];
      if (list < 0) continue;
      for (Index first = starts[list]; first < starts[list + 1]; first += block_size) {
        if (const Index m = first + own; m < starts[list + 1]) {
          float squared = 0;
          for (Index f = 0; f < width; ++f) {
            const float difference = query[f] - columns[f * point_count + m];
            squared += difference * difference;
          }
          if (const Key key = key_of(squared, ids[m]); key < limit)
            keys[atomicAdd(&count, 1)] = key;
        }
        __syncthreads();
        held = count;
        __syncthreads();  // all have read it before any adds to it
        if (held <= 2 * k) continue;
        cut(held);
        held = int(k);
        limit = keys[k - 1];
      }
    }
    cut(held);
    for (int i = own; i < lesser(held, int(k)); i += block_size) {
      found[q * k + i] = Id(keys[i] & 0xffffffff);
      squared_distances[q * k + i] = __int_as_float(int(keys[i] >> 32));
    }
  }
}

// A thread for each candidate. The results must come filled with -1 at infinity.
KERNEL keep_nearest(const Id* candidates, const float* measured, Index size, Index per_query,
                    Index k, Id* found, float* squared_distances) {
  const Index pair = thread_number(), q = pair / per_query;
  if (q >= size || candidates[pair] < 0) return;
  const Key key = key_of(measured[pair], candidates[pair]);
  Index rank = 0;
  for (Index other = q * per_query; other < (q + 1) * per_query; ++other) {
    rank += key_of(measured[other], candidates[other]) < key;
  }
  if (rank >= k) return;
  found[q * k + rank] = candidates[pair];
  squared_distances[q * k + rank] = measured[pair];
}
