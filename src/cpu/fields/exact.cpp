// All pairs, in tiles that stay in the first-level cache.
#include "fields/direct.hpp"
#include "nembed/field.hpp"
#include "runtime/dimension.hpp"

namespace nembed {
namespace {

// Also the length of a running sum, which bounds its rounding error.
constexpr Index sources_per_tile = 1024;
constexpr Index targets_per_task = 32;

template <class Real, class K>
class ExactField final : public Field<Real> {
 public:
  ExactField(Sources<Real> sources, K kernel)
      : kernel_(kernel),
        size_(sources.points.rows),
        dimension_(sources.points.cols),
        stride_(round_up(size_, lanes<Real>)),
        points_(sources.points.data, sources.points.data + size_ * dimension_),
        columns_(stride_ * dimension_, 0),
        weights_(stride_, 0) {
    for (Index m = 0; m < size_; ++m) {
      weights_[m] = sources.weights ? sources.weights[m] : 1;
      for (Index axis = 0; axis < dimension_; ++axis) {
        columns_[axis * stride_ + m] = sources.points[m][axis];
      }
    }
  }

  void evaluate(Matrix<const Real> targets, Sums<Real> out) const override {
    sum(targets, out, [&](Index, Index first, Index, Real*) { return &weights_[first]; });
  }

  void evaluate_at_sources(Sums<Real> out) const override {
    evaluate({points_.data(), size_, dimension_}, out);
  }

  // weights_of(target, first, count, scratch) gives the padded weights of a tile of sources.
  template <class Weights>
  void sum(Matrix<const Real> targets, Sums<Real> out, const Weights& weights_of) const {
    parallel_chunks(targets.rows, targets_per_task, [&](Index begin, Index end) {
      std::fill(out.value + begin, out.value + end, Real(0));
      std::fill(out.force + begin * dimension_, out.force + end * dimension_, Real(0));
      Real scratch[sources_per_tile];
      for (Index first = 0; first < size_; first += sources_per_tile) {
        const Index count = std::min(sources_per_tile, size_ - first);
        for (Index n = begin; n < end; ++n) {
          add_tile(targets[n], first, count, weights_of(n, first, count, scratch), out.value[n],
                   out.force + n * dimension_);
        }
      }
    });
  }

 private:
  void add_tile(const Real* target, Index first, Index count, const Real* weights, Real& value,
                Real* force) const {
    const Real* columns = &columns_[first];
    if (dimension_ <= max_fast_dimension) {
      return with_dimension(dimension_, [&]<int D>() {
        add_direct_sums<Real, D>(kernel_, target, columns, stride_, weights, count, value, force);
      });
    }
    using V = Vec<Real>;
    const Index vectors = chunk_count(count, lanes<Real>);
    const auto difference = [&](Index axis, Index v) {
      return target[axis] - load(columns + axis * stride_ + v * lanes<Real>);
    };
    V terms[sources_per_tile / lanes<Real>] = {}, total{};
    for (Index axis = 0; axis < dimension_; ++axis) {
      for (Index v = 0; v < vectors; ++v) terms[v] += difference(axis, v) * difference(axis, v);
    }
    for (Index v = 0; v < vectors; ++v) {
      const auto [term, strength] = kernel_(terms[v], load(weights + v * lanes<Real>));
      total += term;
      terms[v] = strength;
    }
    value += lane_sum(total);
    for (Index axis = 0; axis < dimension_; ++axis) {
      V along{};
      for (Index v = 0; v < vectors; ++v) along += terms[v] * difference(axis, v);
      force[axis] += lane_sum(along);
    }
  }

  K kernel_;
  Index size_, dimension_, stride_;
  Buffer<Real> points_, columns_, weights_;
};

}  // namespace

template <class Real>
std::unique_ptr<Field<Real>> make_exact_field(Sources<Real> sources, AnyKernel kernel) {
  return with_any_kernel<Real>(kernel, [&]<class K>(K chosen) -> std::unique_ptr<Field<Real>> {
    return std::make_unique<ExactField<Real, K>>(sources, chosen);
  });
}

template std::unique_ptr<Field<float>> make_exact_field(Sources<float>, AnyKernel);
template std::unique_ptr<Field<double>> make_exact_field(Sources<double>, AnyKernel);

void pair_weighted_sums(Matrix<const float> points, Matrix<const float> weights, Sums<float> out) {
  ExactField<float, Gaussian>({points}, {})
      .sum(points, out, [&](Index n, Index first, Index count, float* padded) {
        std::fill(std::copy_n(weights[n] + first, count, padded),
                  padded + round_up(count, lanes<float>), 0.f);
        return padded;
      });
}

}  // namespace nembed
