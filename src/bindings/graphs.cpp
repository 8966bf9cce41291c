#include "bindings.hpp"
#include "nembed/graph.hpp"

namespace nembed::python {
namespace {

using Starts = const Array<Index>&;
using Ids = const Array<Id>&;
using Floats = const Array<float>&;

SparseRows square_graph(Starts starts, Ids columns, Floats values) {
  const Index rows = starts.size() - 1;
  const Index* first = starts.data();
  require(rows >= 0 && first[0] == 0 && first[rows] == columns.size() &&
              std::is_sorted(first, first + rows + 1),
          "the rows' starts do not fit the columns");
  require_within(columns, 0, rows);
  return {rows, first, columns.data(), sized(values, columns.size())};
}

template <class T>
Array<T> flat(Buffer<T>& buffer) {
  return adopt(buffer, {Index(buffer.size())});
}

template <class Real>
Array<float> weights_for(const Array<Real>& distances, double perplexity) {
  const auto rows = matrix(distances);
  Array<float> weights({rows.rows, rows.cols});
  without_gil([&, out = weights.mutable_data()] { entropic_weights(rows, perplexity, out); });
  return weights;
}

py::tuple pull(const Attraction& attraction, Floats points, bool logarithmic) {
  const auto at = matrix(points);
  require(at.rows == attraction.size(), "the map and the graph differ in size");
  auto gradient = new_array<float>({at.rows, at.cols}), stiffness = new_array<float>({at.rows});
  const Spring spring = logarithmic ? Spring::logarithmic : Spring::quadratic;
  const double energy = without_gil([&, g = gradient.mutable_data(), s = stiffness.mutable_data()] {
    return attraction.evaluate(spring, at, g, s);
  });
  return py::make_tuple(energy, gradient, stiffness);
}

}  // namespace

void bind_graphs(py::module_& module) {
  module.def("entropic_weights", weights_for<float>);
  module.def("entropic_weights", weights_for<double>);
  module.def("symmetrize", [](Ids neighbors, Floats weights) {
    const auto ids = matrix(neighbors);
    require_within(neighbors, -1, ids.rows);
    const Matrix<const float> values{sized(weights, neighbors.size()), ids.rows, ids.cols};
    auto graph = without_gil([&] { return symmetrize(ids, values); });
    return py::make_tuple(flat(graph.starts), flat(graph.columns), flat(graph.values));
  });
  module.def("strongest_edges", [](Starts starts, Ids columns, Floats values, Index count) {
    const auto graph = square_graph(starts, columns, values);
    return new_neighbors(graph.rows, count,
                         [&](auto ids, float* weights) { strongest_edges(graph, ids, weights); });
  });
  module.def("contract", [](Starts starts, Ids columns, Floats values, Ids groups,
                            Index group_count, Index count) {
    const auto graph = square_graph(starts, columns, values);
    const Id* group_of = sized(groups, graph.rows);
    require_within(groups, 0, group_count);
    return new_neighbors(group_count, count, [&](auto ids, float* weights) {
      contract(graph, group_of, ids, weights);
    });
  });
  py::class_<Attraction>(module, "Attraction", py::module_local())
      .def(py::init([](Starts starts, Ids columns, Floats values, Ids order) {
        const auto graph = square_graph(starts, columns, values);
        const Id* rows = permutation(order, graph.rows);
        return without_gil([&] { return Attraction(graph, rows); });
      }))
      .def("evaluate", pull);
}

}  // namespace nembed::python
