#include "bound_field.hpp"
#include "nembed/lattice.hpp"

namespace nembed::python {
namespace {

Kernel kernel_named(const std::string& name) {
  if (name == "gaussian") return Kernel::gaussian;
  if (name == "cauchy") return Kernel::cauchy;
  require(name == "cauchy_moment", "unknown kernel");
  return Kernel::cauchy_moment;
}

// A name, or Python's UmapKernel.
AnyKernel any_kernel(const py::object& kernel) {
  if (py::isinstance<py::str>(kernel)) return kernel_named(kernel.cast<std::string>());
  const auto number = [&](const char* name) { return kernel.attr(name).cast<double>(); };
  const UmapKernel umap{number("a"), number("b"), number("core")};
  require(umap.a > 0 && umap.b > 0 && umap.core > 0, "a kernel's parameter is not positive");
  return umap;
}

py::tuple sample(const Array<float>& points, const Optional<float>& weights,
                 const py::object& kernel, const Array<Index>& shifts, const Array<double>& factors,
                 Index first, Index count) {
  const Sources<float> sources{matrix(points),
                               weights ? sized(*weights, points.shape(0)) : nullptr};
  require(first >= 0 && count >= 0 && first + count <= sources.points.rows,
          "the targets are not among the sources");
  const double* factor = sized(factors, shifts.size());
  std::vector<Shift> all;
  for (const Index shift : std::span(shifts.data(), shifts.size())) {
    require(shift > 0 && shift < sources.points.rows, "a shift is out of range");
    all.push_back({shift, *factor++});
  }
  return new_sums<float>(count, sources.points.cols, [&, chosen = any_kernel(kernel)](auto out) {
    sampled_sums(sources, chosen, all, first, count, out);
  });
}

template <class Real>
Lattice lattice_of(const Array<Real>& nodes, int order, double spacing) {
  return {order, spacing, {nodes.shape(), nodes.shape() + nodes.ndim()}};
}

template <class T>
Buffer<T> copy_of(const Array<T>& array) {
  Buffer<T> buffer(array.size());
  std::copy_n(array.data(), array.size(), buffer.begin());
  return buffer;
}

template <class Real>
ChargeExchange<Real> exchange_through(const py::object& function) {
  if (function.is_none()) return {};
  return [&function](Charges<Real> own) {
    const py::gil_scoped_acquire acquire;
    const auto [tiles, nodes] =
        py::cast<std::pair<Array<Id>, Array<Real>>>(function(flat(own.tiles), flat(own.nodes)));
    return Charges<Real>{copy_of(tiles), copy_of(nodes)};
  };
}

template <class Real>
void bind_precision(py::module_& module, const char* name) {
  using Bound = BoundField<Real>;
  using Points = const Array<Real>&;
  using Weights = const Optional<Real>&;
  py::class_<Bound>(module, name, py::module_local())
      .def("evaluate", &Bound::evaluate, py::arg("targets") = py::none());
  module.def("exact_field", [](Points points, Weights weights, const py::object& kernel) {
    return Bound(points, weights, [chosen = any_kernel(kernel)](auto sources) {
      return make_exact_field(sources, chosen);
    });
  });
  module.def("barnes_hut_field", [](Points points, Weights weights, double theta, double reach,
                                    const std::string& kernel) {
    return Bound(points, weights, [&](auto sources) {
      return make_barnes_hut_field(sources, {theta, reach, kernel_named(kernel)});
    });
  });
  module.def("spread", [](Points points, Weights weights, int order, double spacing,
                          const std::vector<Index>& shape) {
    const Sources<Real> sources{matrix(points),
                                weights ? sized(*weights, points.shape(0)) : nullptr};
    Array<Real> nodes(shape);
    without_gil([&, out = nodes.mutable_data()] { spread(sources, {order, spacing, shape}, out); });
    return nodes;
  });
  module.def("lattice_field", [](const Array<Real>& nodes, int order, double spacing) {
    return Bound(nodes.ndim(), make_lattice_field(lattice_of(nodes, order, spacing), nodes.data()));
  });
  module.def("fgt_field", [](Points points, Weights weights, int terms, double box_ratio,
                             int min_points, int reach) {
    return Bound(points, weights, [&](auto sources) {
      return make_fgt_field(sources, {terms, box_ratio, min_points, reach});
    });
  });
  module.def("grid_field", [](Points points, Weights weights, int order, double spacing,
                              const Array<double>& taps, const std::vector<double>& rungs,
                              const py::object& function) {
    const auto exchange = exchange_through<Real>(function);
    const GridOptions options{order, spacing, {taps.data(), taps.data() + taps.size()}, rungs};
    return Bound(points, weights,
                 [&](auto sources) { return make_grid_field(sources, options, exchange); });
  });
}

}  // namespace

void bind_fields(py::module_& module) {
  bind_precision<float>(module, "Field32");
  bind_precision<double>(module, "Field64");
  module.def("sampled_sums", sample);
  module.def("pair_weighted_sums", [](const Array<float>& points, const Array<float>& weights) {
    const auto at = matrix(points);
    const Matrix<const float> pairs{sized(weights, at.rows * at.rows), at.rows, at.rows};
    return new_sums<float>(at.rows, at.cols, [&](auto out) { pair_weighted_sums(at, pairs, out); });
  });
  module.def("scale_to_landmarks", [](const Array<float>& distances, const Array<Id>& landmarks,
                                      int steps, const Array<float>& start) {
    const auto wanted = matrix(distances), from = matrix(start);
    require(wanted.rows > 0 && wanted.cols == from.rows, "the distances do not fit the points");
    require_within(landmarks, 0, from.rows);
    Array<float> points({from.rows, from.cols}, from.data);
    without_gil([&, ids = sized(landmarks, wanted.rows), out = writable(points)] {
      scale_to_landmarks(wanted, ids, steps, out);
    });
    return points;
  });
  module.def("spatial_order", [](const Array<float>& points) {
    const auto at = matrix(points);
    Array<Id> order(at.rows);
    without_gil([&, out = order.mutable_data()] { spatial_order(at, out); });
    return order;
  });
}

}  // namespace nembed::python
