// BFGS with backtracking for one point, driven from outside so that many share each evaluation.
// The CPU and the GPU both compile this, so it includes nothing: the includer provides sqrt.
#pragma once

#ifndef NEMBED_SHARED
#define NEMBED_SHARED
#endif

namespace nembed {

// A view: all its state is in `memory`.
class Descent {
 public:
  NEMBED_SHARED static constexpr long long memory_for(int dimension) {
    return 2 + dimension * (dimension + 5LL);
  }

  NEMBED_SHARED Descent(int dimension, double* memory)
      : size_(dimension),
        value_(memory[0]),
        least_gradient_(memory[1]),
        point_(memory + 2),
        trial_(point_ + size_),
        gradient_(trial_ + size_),
        step_(gradient_ + size_),
        product_(step_ + size_),
        inverse_(product_ + size_) {}

  // `stiffness` is a guess at the curvature, and the unit of the gradient.
  NEMBED_SHARED void start(const double* place, double stiffness) {
    stiffness = stiffness > 0 ? stiffness : 1;
    value_ = 1e300;
    least_gradient_ = gradient_tolerance * stiffness;
    for (int a = 0; a < size_; ++a) {
      point_[a] = trial_[a] = place[a];
      gradient_[a] = step_[a] = 0;
      for (int b = 0; b < size_; ++b) inverse_[a * size_ + b] = a == b ? 1 / stiffness : 0;
    }
  }

  NEMBED_SHARED const double* point() const { return point_; }
  NEMBED_SHARED const double* trial() const { return trial_; }

  // Takes the function at the trial point, and says whether there is another to try.
  NEMBED_SHARED bool advance(double value, const double* gradient) {
    if (value <= value_ + 1e-4 * dot(gradient_, step_)) {
      learn(gradient);
      value_ = value;
      for (int a = 0; a < size_; ++a) {
        point_[a] = trial_[a];
        gradient_[a] = gradient[a];
      }
      if (!(length(gradient_) > least_gradient_)) return false;
      for (int a = 0; a < size_; ++a) step_[a] = -dot(inverse_ + a * size_, gradient_);
      if (length(step_) > longest_step) scale_step(longest_step / length(step_));
    } else {
      scale_step(0.3);
    }
    for (int a = 0; a < size_; ++a) trial_[a] = point_[a] + step_[a];
    return length(step_) > shortest_step;
  }

 private:
  static constexpr double gradient_tolerance = 1e-5, shortest_step = 1e-7;
  // The kernel's width is 1: a longer step would leave the hollow that the start was chosen for.
  static constexpr double longest_step = 1;

  NEMBED_SHARED double dot(const double* a, const double* b) const {
    double sum = 0;
    for (int i = 0; i < size_; ++i) sum += a[i] * b[i];
    return sum;
  }
  NEMBED_SHARED double length(const double* vector) const { return sqrt(dot(vector, vector)); }

  NEMBED_SHARED void scale_step(double factor) {
    for (int a = 0; a < size_; ++a) step_[a] *= factor;
  }

  NEMBED_SHARED void learn(const double* new_gradient) {
    double* change = gradient_;
    for (int a = 0; a < size_; ++a) change[a] = new_gradient[a] - gradient_[a];
    const double curvature = dot(step_, change);
    if (!(curvature > 0)) {
      // On a ridge, longer steps get off it sooner.
      if (curvature < 0 && length(step_) < longest_step / 2) {
        for (int i = 0; i < size_ * size_; ++i) inverse_[i] *= 2;
      }
      return;
    }
    for (int a = 0; a < size_; ++a) product_[a] = dot(inverse_ + a * size_, change);
    const double along = 1 + dot(change, product_) / curvature;
    for (int a = 0; a < size_; ++a) {
      for (int b = 0; b < size_; ++b) {
        inverse_[a * size_ + b] +=
            (step_[a] * (along * step_[b] - product_[b]) - product_[a] * step_[b]) / curvature;
      }
    }
  }

  int size_;
  double &value_, &least_gradient_;
  double *point_, *trial_, *gradient_, *step_, *product_, *inverse_;
};

}  // namespace nembed
