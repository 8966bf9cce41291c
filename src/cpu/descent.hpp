// BFGS with backtracking for one point, driven from outside so that many share each evaluation.
#pragma once

#include <cmath>
#include <numeric>

#include "nembed/matrix.hpp"

namespace nembed {

class Descent {
 public:
  static Index memory_for(Index dimension) { return dimension * (dimension + 5); }

  // `stiffness` is a guess at the curvature, and the unit of the gradient.
  Descent(Index dimension, double stiffness, const double* start, double* memory)
      : size_(dimension),
        least_gradient_(gradient_tolerance * stiffness),
        point_(memory),
        trial_(point_ + size_),
        gradient_(trial_ + size_),
        step_(gradient_ + size_),
        product_(step_ + size_),
        inverse_(product_ + size_) {
    std::fill_n(memory, memory_for(size_), 0.0);
    std::copy_n(start, size_, point_);
    std::copy_n(start, size_, trial_);
    for (Index a = 0; a < size_; ++a) inverse_[a * size_ + a] = 1 / stiffness;
  }

  const double* point() const { return point_; }
  const double* trial() const { return trial_; }

  // Takes the function at the trial point, and says whether there is another to try.
  bool advance(double value, const double* gradient) {
    if (value <= value_ + 1e-4 * dot(gradient_, step_)) {
      learn(gradient);
      value_ = value;
      std::copy_n(trial_, size_, point_);
      std::copy_n(gradient, size_, gradient_);
      if (!(length(gradient_) > least_gradient_)) return false;
      for (Index a = 0; a < size_; ++a) step_[a] = -dot(inverse_ + a * size_, gradient_);
      scale_step(std::min(1.0, longest_step / length(step_)));
    } else {
      scale_step(0.3);
    }
    for (Index a = 0; a < size_; ++a) trial_[a] = point_[a] + step_[a];
    return length(step_) > shortest_step;
  }

 private:
  static constexpr double gradient_tolerance = 1e-5, shortest_step = 1e-7;
  // The kernel's width is 1: a longer step would leave the hollow that the start was chosen for.
  static constexpr double longest_step = 1;

  double dot(const double* a, const double* b) const {
    return std::inner_product(a, a + size_, b, 0.0);
  }
  double length(const double* vector) const { return std::sqrt(dot(vector, vector)); }

  void scale_step(double factor) {
    for (Index a = 0; a < size_; ++a) step_[a] *= factor;
  }

  void learn(const double* new_gradient) {
    double* change = gradient_;
    for (Index a = 0; a < size_; ++a) change[a] = new_gradient[a] - gradient_[a];
    const double curvature = dot(step_, change);
    if (!(curvature > 0)) {
      // On a ridge, longer steps get off it sooner.
      if (curvature < 0 && length(step_) < longest_step / 2) {
        for (Index i = 0; i < size_ * size_; ++i) inverse_[i] *= 2;
      }
      return;
    }
    for (Index a = 0; a < size_; ++a) product_[a] = dot(inverse_ + a * size_, change);
    const double along = 1 + dot(change, product_) / curvature;
    for (Index a = 0; a < size_; ++a) {
      for (Index b = 0; b < size_; ++b) {
        inverse_[a * size_ + b] +=
            (step_[a] * (along * step_[b] - product_[b]) - product_[a] * step_[b]) / curvature;
      }
    }
  }

  Index size_;
  double least_gradient_, value_ = std::numeric_limits<double>::max();
  double *point_, *trial_, *gradient_, *step_, *product_, *inverse_;
};

}  // namespace nembed
