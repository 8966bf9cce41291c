#include "nembed/vectors.hpp"

#include "bindings.hpp"
#include "nembed/lbfgs.hpp"

namespace nembed::python {
namespace {

using Floats = const Array<float>&;
using List = const std::vector<Array<float>>&;

std::vector<const float*> pointers(List vectors, Index size) {
  std::vector<const float*> data;
  data.reserve(vectors.size());
  for (const auto& vector : vectors) data.push_back(sized(vector, size));
  return data;
}

template <class Fill>
Array<float> new_like(Floats model, const Fill& fill) {
  auto result = new_array<float>({model.shape(), model.shape() + model.ndim()});
  without_gil([&, out = result.mutable_data()] { fill(out); });
  return result;
}

Visit visit_of(Floats points, Floats gradient, Floats stiffness) {
  const auto at = matrix(points);
  return {at, sized(gradient, points.size()), sized(stiffness, at.rows)};
}

LbfgsMemory memory_of(Vectors steps, Array<double>& inverse, Array<double>& curvatures,
                      double scale) {
  const Index slots = curvatures.size();
  require(Index(steps.size()) <= slots && inverse.size() == slots * slots,
          "the pairs do not fit their slots");
  return {steps, {inverse.mutable_data(), slots, slots}, curvatures.mutable_data(), scale};
}

void bind_lbfgs(py::module_& module) {
  module.def("lbfgs_learn",
             [](List steps, Array<double>& inverse, Array<double>& curvatures, double scale,
                std::size_t slot, Floats old_points, Floats old_gradient, Floats points,
                Floats gradient, Floats stiffness) {
               const Visit after = visit_of(points, gradient, stiffness);
               const Visit before = visit_of(old_points, old_gradient, stiffness);
               sized(old_points, points.size());
               auto step = new_array<float>({after.points.rows, after.points.cols});
               auto change = new_array<float>({after.points.rows, after.points.cols});
               auto held = pointers(steps, points.size());
               require(slot <= held.size(), "the slot is out of range");
               held.resize(std::max(held.size(), slot + 1));
               held[slot] = step.data();
               const auto memory = memory_of(held, inverse, curvatures, scale);
               scale = without_gil([&, s = step.mutable_data(), y = change.mutable_data()] {
                 return lbfgs_learn(memory, slot, before, after, s, y);
               });
               return py::make_tuple(step, change, scale);
             });
  module.def("lbfgs_propose",
             [](List steps, Array<double>& inverse, Array<double>& curvatures, double scale,
                List changes, Floats points, Floats gradient, Floats stiffness) {
               const Visit at = visit_of(points, gradient, stiffness);
               const auto s = pointers(steps, points.size()), y = pointers(changes, points.size());
               require(s.size() == y.size(), "each step needs its change");
               const auto memory = memory_of(s, inverse, curvatures, scale);
               return new_like(points, [&](float* out) { lbfgs_propose(memory, y, at, out); });
             });
}

}  // namespace

void bind_vectors(py::module_& module) {
  bind_lbfgs(module);
  module.def("dot_products", [](List left, List right) {
    const Index size = left.at(0).size();
    const auto a = pointers(left, size), b = pointers(right, size);
    Array<double> products({a.size(), b.size()});
    without_gil([&, out = products.mutable_data()] { dot_products(a, b, size, out); });
    return products;
  });
  module.def("dots", [](List left, Floats right) {
    const auto a = pointers(left, right.size());
    std::vector<double> products(a.size());
    without_gil([&, b = right.data(), size = right.size()] {
      dot_products(a, {&b, 1}, size, products.data());
    });
    return products;
  });
  module.def("combine", [](const std::vector<double>& coefficients, List vectors) {
    require(coefficients.size() == vectors.size(), "each vector needs one coefficient");
    const Index size = vectors.at(0).size();
    const auto terms = pointers(vectors, size);
    return new_like(vectors[0],
                    [&](float* out) { combine(terms, coefficients.data(), size, out); });
  });
  module.def("sum", [](Floats vector) {
    return without_gil([data = vector.data(), size = vector.size()] { return sum(data, size); });
  });
  module.def("divide_rows", [](Floats rows, Floats divisors) {
    const auto from = matrix(rows);
    const float* by = sized(divisors, from.rows);
    return new_like(rows, [&](float* out) { divide_rows(from, by, out); });
  });
  module.def("cap_rows", [](Floats rows, float limit) {
    const auto from = matrix(rows);
    return new_like(rows, [&](float* out) { cap_rows(from, limit, out); });
  });
}

}  // namespace nembed::python
