#include "nembed/indices.hpp"

#include <atomic>
#include <numeric>

#include "runtime/dimension.hpp"

namespace nembed {
namespace {

constexpr Index ids_per_task = 8192;

// Whether holds(i) for all i < size. It does not stop early, so that the loop can be vectorised.
template <class Condition>
bool holds_for_all(Index size, Index per_task, const Condition& holds) {
  std::atomic<bool> all{true};
  parallel_chunks(size, per_task, [&](Index begin, Index end) {
    unsigned faults = 0;
    for (Index i = begin; i < end; ++i) faults |= !holds(i);
    if (faults) all = false;
  });
  return all;
}

// The sum of four uniform numbers, from the bits of Steele, Lea and Flood's SplitMix.
float noise_at(std::uint64_t seed, std::uint64_t place) {
  std::uint64_t bits = seed + place * 0x9E3779B97F4A7C15u;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9u;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EBu;
  bits ^= bits >> 31;
  const int sum =
      int((bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48));
  return float(sum - 2 * 0xffff) * (1.7320508f / 0x10000);
}

// Sets that threads may join at once. A root is its set's least member, whoever came first.
class Forest {
 public:
  explicit Forest(Index size) : parents_(size) {
    parallel_chunks(size, ids_per_task, [&](Index begin, Index end) {
      std::iota(parents_.begin() + begin, parents_.begin() + end, Id(begin));
    });
  }

  // Halves the path on its way, or a long chain would take a quadratic time.
  Id root_of(Id point) {
    for (Id parent; (parent = parent_of(point)) != point;) {
      const Id above = parent_of(parent);
      if (above != parent) __atomic_store_n(&parents_[point], above, __ATOMIC_RELAXED);
      point = above;
    }
    return point;
  }

  void join(Id a, Id b) {
    while ((a = root_of(a)) != (b = root_of(b))) {
      Id later = std::max(a, b);
      if (__atomic_compare_exchange_n(&parents_[later], &later, std::min(a, b), false,
                                      __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
        return;
      }
    }
  }

 private:
  Id parent_of(Id point) const { return __atomic_load_n(&parents_[point], __ATOMIC_RELAXED); }

  Buffer<Id> parents_;
};

}  // namespace

bool all_within(std::span<const Id> ids, Id least, Index end) {
  if (end <= least) return ids.empty();
  const Id last = Id(std::min<Index>(end - 1, INT32_MAX));
  return holds_for_all(ids.size(), 8 * ids_per_task, [=, data = ids.data()](Index i) {
    return (data[i] >= least) & (data[i] <= last);
  });
}

bool invert(std::span<const Id> order, Id* places) {
  parallel_chunks(order.size(), ids_per_task, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i)
      __atomic_store_n(places + order[i], Id(i), __ATOMIC_RELAXED);
  });
  return holds_for_all(order.size(), ids_per_task, [&](Index i) { return places[order[i]] == i; });
}

void take_rows(Matrix<const float> rows, std::span<const Id> ids, float deviation,
               std::uint64_t seed, float* out) {
  const Index per_task = chunk_count(2 * ids_per_task, std::max<Index>(rows.cols, 2));
  with_any_dimension(rows.cols, [&]<int D>() {
    parallel_chunks(ids.size(), per_task, [&](Index begin, Index end) {
      const Index width = D ? D : rows.cols;
      for (Index i = begin; i < end; ++i) {
        for (Index a = 0; a < width; ++a) out[i * width + a] = rows.data[ids[i] * width + a];
      }
      if (deviation == 0) return;
      for (Index i = begin * width; i < end * width; ++i) out[i] += deviation * noise_at(seed, i);
    });
  });
}

Index link_partners(std::span<const Id> partners, Id* groups) {
  const Index size = partners.size();
  const auto each_task = [&](const auto& body) { parallel_chunks(size, ids_per_task, body); };
  Forest forest(size);
  each_task([&](Index begin, Index end) {
    for (Id n = Id(begin); n < end; ++n) {
      if (partners[n] >= 0) forest.join(n, partners[n]);
    }
  });
  // Each root gets its number among the roots of its task.
  Buffer<Id> numbers(size);
  std::vector<Id> firsts(chunk_count(size, ids_per_task) + 1, 0);
  each_task([&](Index begin, Index end) {
    Id roots = 0;
    for (Id n = Id(begin); n < end; ++n) {
      groups[n] = forest.root_of(n);
      numbers[n] = roots;
      roots += groups[n] == n;
    }
    firsts[begin / ids_per_task + 1] = roots;
  });
  std::partial_sum(firsts.begin(), firsts.end(), firsts.begin());
  each_task([&](Index begin, Index end) {
    for (Index n = begin; n < end; ++n) {
      groups[n] = firsts[groups[n] / ids_per_task] + numbers[groups[n]];
    }
  });
  return firsts.back();
}

}  // namespace nembed
