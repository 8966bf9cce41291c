// A run of consecutive points has a run of consecutive partners at each shift. With a column for
// each axis, both are plain vector loads, and no force is scattered.
#include "fields/direct.hpp"
#include "runtime/dimension.hpp"

namespace nembed {
namespace {

using V = Vec<float>;
constexpr int W = lanes<float>;

// The sums of a run stay in the first-level cache.
constexpr Index longest_run = 256;
template <int D>
constexpr Index run = D ? longest_run : 8 * W;
constexpr Index points_per_task = 512, points_per_tile = 64;

// The coordinates and then the weights, each repeated past its end so that no run wraps.
class Columns {
 public:
  explicit Columns(Sources<float> sources)
      : size(sources.points.rows),
        dimension(sources.points.cols),
        // An odd number of cache lines keeps the columns in different sets of the cache.
        stride(round_up(size + longest_run, 32) + 16),
        values_(stride * (dimension + 1)) {
    parallel_chunks(size, 4 * points_per_task, [&](Index begin, Index end) {
      for (Index tile = begin; tile < end; tile += points_per_tile) {
        const Index count = std::min(points_per_tile, end - tile), step = dimension;
        for (Index axis = 0; axis < dimension; ++axis) {
          const float* from = sources.points[tile] + axis;
          float* to = &values_[axis * stride + tile];
          for (Index n = 0; n < count; ++n) to[n] = from[n * step];
        }
      }
      float* weights = &values_[dimension * stride];
      for (Index n = begin; n < end; ++n) weights[n] = sources.weights ? sources.weights[n] : 1;
    });
    for (Index axis = 0; axis <= dimension; ++axis) {
      float* column = &values_[axis * stride];
      for (Index n = size; n < size + longest_run; ++n) column[n] = column[n - size];
    }
  }

  const float* from(Index point) const { return &values_[(point + size) % size]; }

  const Index size, dimension, stride;

 private:
  Buffer<float> values_;
};

// `sums` has a run of vectors for each axis of the force, and then one for S. The loops are
// short, so that the processor overlaps many pairs.
template <int D, class K>
void add_partners(K kernel, const Columns& columns, const float* own, const float* other,
                  float weight, V* __restrict sums) {
  constexpr Index vectors = run<D> / W;
  const Index dimension = D ? D : columns.dimension, stride = columns.stride;
  const auto difference = [&](Index axis, Index v) {
    return load(own + axis * stride + v * W) - load(other + axis * stride + v * W);
  };
  V terms[vectors];
  if constexpr (D > 0) {
    for (Index v = 0; v < vectors; ++v) {
      V squared = difference(0, v) * difference(0, v);
      for (int axis = 1; axis < D; ++axis) squared += difference(axis, v) * difference(axis, v);
      terms[v] = squared;
    }
  } else {
    std::fill_n(terms, vectors, V{});
    for (Index axis = 0; axis < dimension; ++axis) {
      NEMBED_UNROLL
      for (Index v = 0; v < vectors; ++v) terms[v] += difference(axis, v) * difference(axis, v);
    }
  }
  constexpr bool has_steps = std::is_same_v<K, Umap<float>>;
  [[maybe_unused]] V exponents[vectors], powers[vectors];
  if constexpr (has_steps) {
    for (Index v = 0; v < vectors; ++v) exponents[v] = kernel.exponent(terms[v]);
    for (Index v = 0; v < vectors; ++v) powers[v] = exp2_of(exponents[v]);
  }
  for (Index v = 0; v < vectors; ++v) {
    const V charge = weight * load(other + dimension * stride + v * W);
    const auto [value, strength] = [&] {
      if constexpr (has_steps) {
        return kernel.finish(terms[v], exponents[v], powers[v], charge);
      } else {
        return kernel(terms[v], charge);
      }
    }();
    sums[dimension * vectors + v] += value;
    terms[v] = strength;
  }
  for (Index axis = 0; axis < dimension; ++axis) {
    NEMBED_UNROLL
    for (Index v = 0; v < vectors; ++v) sums[axis * vectors + v] += terms[v] * difference(axis, v);
  }
}

template <int D, class K>
void sum_in_runs(K kernel, const Columns& columns, std::span<const Shift> shifts, Index first,
                 Index count, Sums<float> out) {
  const Index dimension = D ? D : columns.dimension;
  const float itself = kernel(V{}, 1.f).value[0];
  parallel_chunks(count, points_per_task, [&](Index begin, Index end) {
    Buffer<V> sums((dimension + 1) * run<D> / W);
    const auto* totals = reinterpret_cast<const float*>(sums.data());
    for (; begin < end; begin += run<D>) {
      std::fill(sums.begin(), sums.end(), V{});
      const float *own = columns.from(first + begin), *charges = own + dimension * columns.stride;
      for (const auto [shift, weight] : shifts) {
        for (const Index partner : {first + begin + shift, first + begin - shift}) {
          add_partners<D>(kernel, columns, own, columns.from(partner), float(weight), sums.data());
        }
      }
      for (Index n = 0; n < std::min(run<D>, end - begin); ++n) {
        out.value[begin + n] = totals[dimension * run<D> + n] + itself * charges[n];
        for (Index axis = 0; axis < dimension; ++axis) {
          out.force[(begin + n) * dimension + axis] = totals[axis * run<D> + n];
        }
      }
    }
  });
}

}  // namespace

void sampled_sums(Sources<float> sources, AnyKernel kernel, std::span<const Shift> shifts,
                  Index first, Index count, Sums<float> out) {
  if (count == 0) return;
  const Columns columns(sources);
  with_any_kernel<float>(kernel, [&](auto chosen) {
    with_any_dimension(columns.dimension, [&]<int D>() {
      sum_in_runs<D>(chosen, columns, shifts, first, count, out);
    });
  });
}

}  // namespace nembed
