// A field that knows its sizes, so that Python cannot misuse it.
#pragma once

#include "bindings.hpp"
#include "nembed/field.hpp"

namespace nembed::python {

template <class Real>
using Optional = std::optional<Array<Real>>;

// Allocates S and the force, and has `fill` write them.
template <class Real, class Fill>
py::tuple new_sums(Index size, Index dimension, const Fill& fill) {
  auto value = new_array<Real>({size}), force = new_array<Real>({size, dimension});
  const Sums<Real> out{value.mutable_data(), force.mutable_data()};
  without_gil([&] { fill(out); });
  return py::make_tuple(value, force);
}

template <class Real>
class BoundField {
 public:
  template <class Make>
  BoundField(const Array<Real>& points, const Optional<Real>& weights, const Make& make)
      : size_(matrix(points).rows), dimension_(matrix(points).cols) {
    const Sources<Real> sources{matrix(points), weights ? sized(*weights, size_) : nullptr};
    field_ = without_gil([&] { return make(sources); });
  }

  // A field without sources of its own.
  BoundField(Index dimension, std::unique_ptr<Field<Real>> field)
      : size_(0), dimension_(dimension), field_(std::move(field)) {}

  py::tuple evaluate(const Optional<Real>& targets) const {
    if (!targets) {
      return new_sums<Real>(size_, dimension_, [&](auto out) { field_->evaluate_at_sources(out); });
    }
    const auto at = matrix(*targets);
    require(at.cols == dimension_, "targets and sources differ in dimension");
    return new_sums<Real>(at.rows, dimension_, [&](auto out) { field_->evaluate(at, out); });
  }

  Index dimension() const { return dimension_; }
  const Field<Real>& field() const { return *field_; }

 private:
  Index size_, dimension_;
  std::unique_ptr<Field<Real>> field_;
};

}  // namespace nembed::python
