#include "nembed/vectors.hpp"

#include "bindings.hpp"

namespace nembed::python {
namespace {

using Floats = const Array<float>&;
using List = const std::vector<Array<float>>&;

std::vector<const float*> pointers(List vectors, Index size) {
  std::vector<const float*> data;
  for (const auto& vector : vectors) data.push_back(sized(vector, size));
  return data;
}

template <class Fill>
Array<float> new_like(Floats model, const Fill& fill) {
  auto result = new_array<float>({model.shape(), model.shape() + model.ndim()});
  without_gil([&, out = result.mutable_data()] { fill(out); });
  return result;
}

}  // namespace

void bind_vectors(py::module_& module) {
  module.def("dot_products", [](List left, List right) {
    const Index size = left.at(0).size();
    const auto a = pointers(left, size), b = pointers(right, size);
    Array<double> products({a.size(), b.size()});
    without_gil([&, out = products.mutable_data()] { dot_products(a, b, size, out); });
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
