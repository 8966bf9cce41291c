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

// So many queries share each point that a block loads. Their sums fill a thread's registers.
constexpr int group_size = 16;

// The keys that each query holds so far, in no order. They are cut to k once there are over 2 k.
struct Shortlists {
  Key *keys, *limits;
  int* counts;
  Index k;

  DEVICE Index room() const { return 2 * k + block_size; }

  DEVICE void offer(Index query, Key key) const {
    if (key < limits[query]) keys[query * room() + atomicAdd(counts + query, 1)] = key;
  }

  // The whole block must call it. `spare` has room for k keys.
  DEVICE void cut_if_full(Index query, Key* spare) const {
    const int held = counts[query];
    if (held <= 2 * k) return;
    Key* own = keys + query * room();
    for (int i = threadIdx.x; i < held; i += block_size) {
      if (const int rank = rank_of(own[i], own, held); rank < k) spare[rank] = own[i];
    }
    __syncthreads();
    for (int i = threadIdx.x; i < k; i += block_size) own[i] = spare[i];
    if (threadIdx.x == 0) {
      counts[query] = int(k);
      limits[query] = spare[k - 1];
    }
    __syncthreads();
  }
};

// Adds the squared distances from the thread's point, whose features are `stride` apart, to each of
// `count` queries. The whole block must call it.
DEVICE void measure_group(const float* point, Index stride, Index width, const float* queries,
                          const Index* group, int count, float (&squared)[group_size]) {
  __shared__ float features[block_size][group_size];
  for (Index first = 0; first < width; first += block_size) {
    const int some = int(lesser<Index>(block_size, width - first)), own = threadIdx.x;
    __syncthreads();
    for (int g = 0; g < group_size; ++g) {
      features[own][g] = g < count && own < some ? queries[group[g] * width + first + own] : 0;
    }
    __syncthreads();
    for (int f = 0; point && f < some; ++f) {
      const float coordinate = point[(first + f) * stride];
      for (int g = 0; g < group_size; ++g) {
        const float difference = features[f][g] - coordinate;
        squared[g] += difference * difference;
      }
    }
  }
}

// Each query visits one list, lists[query]. `order` sorts the queries by it, and a block takes a
// group of them; its threads take a point each. `columns` has a row for each feature, with the
// points in the order of their lists. `spares` has k keys for each block.
KERNEL search_lists(const float* columns, Index point_count, Index width, const Id* ids,
                    const Index* starts, const float* queries, const Id* lists, const Index* order,
                    Index size, Index k, Key* keys, Key* limits, int* counts, Key* spares) {
  const Shortlists kept = {keys, limits, counts, k};
  const Index* group = order + Index(blockIdx.x) * group_size;
  const Index* const last = order + lesser(size, Index(blockIdx.x + 1) * group_size);
  for (int count; group < last; group += count) {
    const Id list = lists[*group];
    for (count = 1; group + count < last && lists[group[count]] == list;) ++count;
    if (list < 0) continue;
    for (Index first = starts[list]; first < starts[list + 1]; first += block_size) {
      const Index m = first + threadIdx.x;
      const float* point = m < starts[list + 1] ? columns + m : nullptr;
      float squared[group_size] = {};
      measure_group(point, point_count, width, queries, group, count, squared);
      for (int g = 0; g < group_size; ++g) {
        if (point && g < count) kept.offer(group[g], key_of(squared[g], ids[m]));
      }
      __syncthreads();
      for (int g = 0; g < count; ++g) kept.cut_if_full(group[g], spares + blockIdx.x * k);
    }
  }
}

// A thread for each of 2 k keys of a query. The results must come filled with -1 at infinity.
KERNEL sort_shortlists(const Key* keys, const int* counts, Index size, Index k, Id* found,
                       float* squared_distances) {
  const Index query = thread_number() / (2 * k), i = thread_number() % (2 * k);
  if (query >= size || i >= counts[query]) return;
  const Key* own = keys + query * (2 * k + block_size);
  const int rank = rank_of(own[i], own, counts[query]);
  if (rank >= k) return;
  found[query * k + rank] = Id(own[i] & 0xffffffff);
  squared_distances[query * k + rank] = __int_as_float(int(own[i] >> 32));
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
