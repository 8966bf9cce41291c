#include "nembed/neighbors.hpp"

#include "bindings.hpp"

namespace nembed::python {
namespace {

using Ids = const Array<Id>&;
using Floats = const Array<float>&;

// A view only: data is too large to convert unasked.
Rows rows_of(const py::array& data) {
  if (Array<std::uint8_t>::check_(data)) {
    return matrix(py::reinterpret_borrow<Array<std::uint8_t>>(data));
  }
  require(Array<float>::check_(data), "expected contiguous float32 or uint8 rows");
  return matrix(py::reinterpret_borrow<Array<float>>(data));
}

py::tuple project_rows(const py::array& data, float scale, Floats centre, Floats basis) {
  const Rows rows = rows_of(data);
  const auto axes = matrix(basis);
  require(axes.cols == data.shape(1), "the basis does not fit the data");
  const float* origin = sized(centre, axes.cols);
  Array<float> projected({Index(data.shape(0)), axes.rows}), lengths(data.shape(0));
  without_gil([&, out = projected.mutable_data(), squared = lengths.mutable_data()] {
    project(rows, scale, origin, axes, out, squared);
  });
  return py::make_tuple(projected, lengths);
}

ListIndex make_index(Floats points, Floats penalties, Ids lists, Floats centres) {
  const auto rows = matrix(points), middles = matrix(centres);
  require(rows.cols == middles.cols, "the centres do not fit the points");
  require_within(lists, 0, middles.rows);
  const float* extra = sized(penalties, rows.rows);
  const Id* homes = sized(lists, rows.rows);
  return without_gil([&] { return ListIndex(rows, extra, homes, middles); });
}

py::tuple search(const ListIndex& index, Floats queries, Ids probes, Index k) {
  const auto rows = matrix(queries);
  const auto lists = matrix(probes);
  require(rows.cols == index.dimension() && lists.rows == rows.rows, "the queries do not fit");
  require_within(probes, 0, index.list_count());
  return new_neighbors(rows.rows, k, [&](auto found, float* squared) {
    index.search(rows, lists, {found, squared});
  });
}

py::tuple rerank_rows(const py::array& queries, const py::array& points, float scale,
                      Ids candidates, Ids chosen, Index k) {
  const Rows from = rows_of(queries), to = rows_of(points);
  const auto ids = matrix(candidates);
  require(queries.shape(1) == points.shape(1), "the queries do not fit");
  require_within(candidates, -1, points.shape(0));
  require_within(chosen, 0, queries.shape(0));
  const Id* rows = sized(chosen, ids.rows);
  return new_neighbors(ids.rows, k, [&](auto found, float* squared) {
    rerank(from, to, scale, ids, rows, {found, squared});
  });
}

}  // namespace

void bind_neighbors(py::module_& module) {
  module.def("largest_magnitude", [](Floats data) {
    return without_gil([rows = matrix(data)] { return largest_magnitude(rows); });
  });
  module.def("project", project_rows);
  module.def("rerank", rerank_rows);
  py::class_<ListIndex>(module, "ListIndex", py::module_local())
      .def(py::init(&make_index))
      .def("search", search);
}

}  // namespace nembed::python
