#include "bindings.hpp"
#include "nembed/field.hpp"

namespace nembed::python {
namespace {

template <class Real>
using Optional = std::optional<Array<Real>>;

// Allocates S and the force, and has `fill` write them.
template <class Real, class Fill>
py::tuple new_sums(Index size, Index dimension, const Fill& fill) {
  Array<Real> value(size), force({size, dimension});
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

  py::tuple evaluate(const Optional<Real>& targets) const {
    if (!targets) {
      return new_sums<Real>(size_, dimension_, [&](auto out) { field_->evaluate_at_sources(out); });
    }
    const auto at = matrix(*targets);
    require(at.cols == dimension_, "targets and sources differ in dimension");
    return new_sums<Real>(at.rows, dimension_, [&](auto out) { field_->evaluate(at, out); });
  }

 private:
  Index size_, dimension_;
  std::unique_ptr<Field<Real>> field_;
};

template <class Real>
void bind_precision(py::module_& module, const char* name) {
  using Bound = BoundField<Real>;
  using Points = const Array<Real>&;
  using Weights = const Optional<Real>&;
  py::class_<Bound>(module, name, py::module_local())
      .def("evaluate", &Bound::evaluate, py::arg("targets") = py::none());
  module.def("exact_field", [](Points points, Weights weights) {
    return Bound(points, weights, make_exact_field<Real>);
  });
  module.def("barnes_hut_field", [](Points points, Weights weights, double theta, double reach) {
    return Bound(points, weights,
                 [&](auto sources) { return make_barnes_hut_field(sources, {theta, reach}); });
  });
  module.def("fgt_field", [](Points points, Weights weights, int terms, double box_ratio,
                             int min_points, int reach) {
    return Bound(points, weights, [&](auto sources) {
      return make_fgt_field(sources, {terms, box_ratio, min_points, reach});
    });
  });
  module.def("grid_field", [](Points points, Weights weights, int order, double spacing,
                              const Array<double>& taps) {
    const GridOptions options{order, spacing, {taps.data(), taps.data() + taps.size()}};
    return Bound(points, weights, [&](auto sources) { return make_grid_field(sources, options); });
  });
}

}  // namespace

void bind_fields(py::module_& module) {
  bind_precision<float>(module, "Field32");
  bind_precision<double>(module, "Field64");
  module.def("pair_weighted_sums", [](const Array<float>& points, const Array<float>& weights) {
    const auto at = matrix(points);
    const Matrix<const float> pairs{sized(weights, at.rows * at.rows), at.rows, at.rows};
    return new_sums<float>(at.rows, at.cols, [&](auto out) { pair_weighted_sums(at, pairs, out); });
  });
  module.def("spatial_order", [](const Array<float>& points) {
    const auto at = matrix(points);
    Array<Id> order(at.rows);
    without_gil([&, out = order.mutable_data()] { spatial_order(at, out); });
    return order;
  });
}

}  // namespace nembed::python
