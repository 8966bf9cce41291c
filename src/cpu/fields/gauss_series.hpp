// The series of the Fast Gauss Transform (Greengard and Strain, 1991). With h_n the Hermite
// functions, a box of sources about s gives  S(t) = sum_a A_a h_a(t - s),  A_a = sum q (x - s)^a /
// a!, and about a target box's centre c that is  sum_b B_b (t - c)^b  with B_b = (-1)^b / b! sum_a
// A_a h_(a+b)(c - s).  Each holds along every axis separately.
#pragma once

#include <numbers>

#include "fields/boxes.hpp"

namespace nembed {

constexpr int max_fgt_terms = 30;

// Coefficients are stored with axis 0 innermost and padded to whole vectors. The Taylor series has
// one term more than the Hermite series, so that its derivative, the force, has as many.
template <class Real, int D>
class GaussSeries {
  using V = Vec<Real>;
  static constexpr int W = lanes<Real>;

 public:
  explicit GaussSeries(FgtOptions options)
      : side(options.box_ratio * std::numbers::sqrt2),
        hermite_terms_(options.terms),
        taylor_terms_(options.terms + 1),
        row_(int(round_up(taylor_terms_, W))),
        reach_(options.reach),
        translations_((2 * reach_ + 1) * hermite_terms_ * row_, 0) {
    for (int shift = -reach_; shift <= reach_; ++shift) {
      const double t = shift * side;
      double h[2 * max_fgt_terms + 1] = {std::exp(-t * t), 2 * t * std::exp(-t * t)};
      for (int n = 1; n < 2 * hermite_terms_; ++n) h[n + 1] = 2 * t * h[n] - 2 * n * h[n - 1];
      // Both factorials go here, which keeps moments and coefficients within float's range.
      double inverse_a = 1;
      for (int a = 0; a < hermite_terms_; inverse_a /= ++a) {
        double signed_inverse_b = 1;
        for (int b = 0; b < taylor_terms_; signed_inverse_b /= -++b) {
          translations_[((shift + reach_) * hermite_terms_ + a) * row_ + b] =
              Real(h[a + b] * inverse_a * signed_inverse_b);
        }
      }
    }
  }

  const double side;

  // Entries of a series whose first `translated` axes are Taylor's and whose others are Hermite's.
  Index size(int translated) const {
    if (translated == 0) return power(hermite_terms_, D);
    return row_ * power(taylor_terms_, translated - 1) * power(hermite_terms_, D - translated);
  }

  // The moments sum q (x - s)^a of a piece of sources. `sums` is scratch for size(0) vectors.
  void form(const Boxes<Real, D>& boxes, Piece piece, V* sums, Real* moments) const {
    std::fill_n(sums, size(0), V{});
    for (Index i = piece.begin; i < piece.end; i += W) {
      V powers[D][max_fgt_terms];
      for (int axis = 0; axis < D; ++axis) {
        const V offset = from_centre(boxes, axis, i);
        V running = splat<V>(1);
        for (int a = 0; a < hermite_terms_; ++a, running *= offset) powers[axis][a] = running;
      }
      const V weight = boxes.weights.empty() ? splat<V>(1) : load(&boxes.weights[i]);
      add_products<D - 1>(powers, lane_numbers<V>() < Real(piece.end - i) ? weight : V{}, sums);
    }
    for (Index a = 0, count = size(0); a < count; ++a) moments[a] = lane_sum(sums[a]);
  }

  // Turns axis Axis of `in` from Hermite into Taylor about a box `shift` boxes on; adds to `out`.
  template <int Axis>
  void translate(const Real* in, int shift, Real* out) const {
    const int p = hermite_terms_;
    const Real* matrix = &translations_[(shift + reach_) * p * row_];
    const Index outer = power(p, D - 1 - Axis);
    if constexpr (Axis == 0) {
      add_product(in, p, 1, outer, matrix, row_, out);
    } else {
      const Index inner = row_ * power(taylor_terms_, Axis - 1);
      for (Index o = 0; o < outer; ++o) {
        add_product(matrix, 1, row_, taylor_terms_, in + o * p * inner, inner,
                    out + o * taylor_terms_ * inner);
      }
    }
  }

  // Writes the sums that a Taylor series gives at a piece of targets.
  void evaluate(const Real* taylor, const Boxes<Real, D>& boxes, Piece piece,
                Sums<Real> out) const {
    for (Index i = piece.begin; i < piece.end; i += W) {
      V at[D];
      for (int axis = 0; axis < D; ++axis) at[axis] = from_centre(boxes, axis, i);
      const auto result = horner<D - 1>(taylor, at);
      for (int lane = 0; lane < std::min<Index>(W, piece.end - i); ++lane) {
        const Index n = i + lane;
        out.value[n] = result[0][lane];
        for (int axis = 0; axis < D; ++axis) out.force[n * D + axis] = result[1 + axis][lane] / -2;
      }
    }
  }

 private:
  V from_centre(const Boxes<Real, D>& boxes, int axis, Index position) const {
    return (load(&boxes.offsets[axis][position]) - Real(0.5)) * Real(side);
  }

  template <int Axis>
  NEMBED_INLINE V* add_products(const V (&powers)[D][max_fgt_terms], V factor, V* sums) const {
    for (int a = 0; a < hermite_terms_; ++a) {
      if constexpr (Axis == 0) {
        *sums++ += factor * powers[0][a];
      } else {
        sums = add_products<Axis - 1>(powers, factor * powers[Axis][a], sums);
      }
    }
    return sums;
  }

  // out[r][:] += sum over a of left[r * row_step + a * term_step] * right[a][:]
  NEMBED_INLINE void add_product(const Real* left, Index row_step, Index term_step, Index rows,
                                 const Real* right, Index width, Real* out) const {
    for (Index r = 0; r < rows; ++r) {
      for (Index c = 0; c < width; c += W) {
        V sum = load(out + r * width + c);
        for (int a = 0; a < hermite_terms_; ++a)
          sum += left[r * row_step + a * term_step] * load(right + a * width + c);
        store(out + r * width + c, sum);
      }
    }
  }

  // The value, then the derivatives along axes 0 to Axis.
  template <int Axis>
  NEMBED_INLINE std::array<V, Axis + 2> horner(const Real* taylor, const V (&at)[D]) const {
    std::array<V, Axis + 2> result{};
    for (int b = taylor_terms_ - 1; b >= 0; --b) {
      result[Axis + 1] = result[Axis + 1] * at[Axis] + result[0];
      if constexpr (Axis == 0) {
        result[0] = result[0] * at[0] + taylor[b];
      } else {
        const auto inner = horner<Axis - 1>(taylor + b * row_ * power(taylor_terms_, Axis - 1), at);
        for (int k = 0; k <= Axis; ++k) result[k] = result[k] * at[Axis] + inner[k];
      }
    }
    return result;
  }

  int hermite_terms_, taylor_terms_, row_, reach_;
  Buffer<Real> translations_;  // [shift][a][b]
};

}  // namespace nembed
