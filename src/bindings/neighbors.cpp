#include "nembed/neighbors.hpp"

#include "bound_rows.hpp"

namespace nembed::python {
namespace {

using Ids = const Array<Id>&;
using Floats = const Array<float>&;
using Data = const BoundRows&;

Array<float> take(Data data, Ids chosen) {
  const Id* ids = data.checked(chosen, chosen.size());
  Array<float> rows({Index(chosen.size()), data->cols});
  without_gil([&, out = writable(rows)] {
    parallel_chunks(out.rows, 256, [&](Index begin, Index end) {
      for (Index n = begin; n < end; ++n) data->read(ids[n], out[n]);
    });
  });
  return rows;
}

py::tuple rows_in_basis(Data data, Floats centre, Floats basis) {
  const auto axes = matrix(basis);
  require(axes.cols == data->cols, "the basis does not fit the data");
  const float* origin = sized(centre, axes.cols);
  Array<float> coordinates({data->rows, axes.rows}), lengths(data->rows);
  without_gil([&, out = coordinates.mutable_data(), squared = lengths.mutable_data()] {
    to_basis(*data, origin, axes, out, squared);
  });
  return py::make_tuple(coordinates, lengths);
}

py::object rows_as_bytes(Data data, float low, float step) {
  require(step > 0, "the step must be positive");
  Array<std::uint8_t> bytes({data->rows, data->cols});
  const bool fit = without_gil(
      [&, out = bytes.mutable_data()] { return round_to_bytes(*data, low, step, out); });
  return fit ? py::object(bytes) : py::none();
}

class BoundIndex {
 public:
  BoundIndex(Data points, Ids lists, Floats centres, bool quantized)
      : lists_(matrix(centres).rows), dimension_(matrix(centres).cols) {
    require(points->cols == dimension_ && lists_ > 0, "the centres do not fit the points");
    require_within(lists, -1, lists_);
    index_ = without_gil([&, homes = sized(lists, points->rows), middles = matrix(centres)] {
      return make_ivf_index(*points, homes, middles, quantized);
    });
  }

  py::tuple search(Data queries, Ids chosen, Ids probes, Index k) const {
    const auto lists = matrix(probes);
    require(queries->cols == dimension_, "the queries do not fit");
    require_within(probes, -1, lists_);
    const Id* rows = queries.checked(chosen, lists.rows);
    return new_neighbors(lists.rows, k, [&](auto found, float* squared) {
      index_->search(*queries, rows, lists, {found, squared});
    });
  }

 private:
  Index lists_, dimension_;
  std::unique_ptr<IvfIndex> index_;
};

py::tuple rerank_rows(Data queries, Ids chosen, Data points, Ids candidates, Index k) {
  const auto ids = matrix(candidates);
  require(queries->cols == points->cols, "the queries do not fit");
  require_within(candidates, -1, points->rows);
  const Id* rows = queries.checked(chosen, ids.rows);
  return new_neighbors(ids.rows, k, [&](auto found, float* squared) {
    rerank(*queries, rows, *points, ids, {found, squared});
  });
}

py::tuple nearest_of(Ids candidates, Floats distances, Index k) {
  const auto ids = matrix(candidates);
  const float* given = sized(distances, candidates.size());
  return new_neighbors(
      ids.rows, k, [&](auto found, float* squared) { keep_nearest(ids, given, {found, squared}); });
}

}  // namespace

void bind_tables(py::module_& module);

void bind_neighbors(py::module_& module) {
  bind_tables(module);
  py::class_<BoundRows>(module, "Rows", py::module_local())
      .def(py::init<const py::array&, const BoundRows::Pattern&, const std::string&, double,
                    const std::optional<Array<double>>&>())
      .def_property_readonly("shape",
                             [](Data data) { return py::make_tuple(data->rows, data->cols); })
      .def("take", take);
  module.def("largest_magnitude", [](const py::array& array) {
    return without_gil([values = values_of(array), size = array.size()] {
      return largest_magnitude(values, size);
    });
  });
  module.def("to_basis", rows_in_basis);
  module.def("as_bytes", rows_as_bytes);
  module.attr("basis_levels") = basis_levels;
  module.def("rerank", rerank_rows);
  module.def("keep_nearest", nearest_of);
  py::class_<BoundIndex>(module, "IvfIndex", py::module_local())
      .def(py::init<Data, Ids, Floats, bool>())
      .def("search", &BoundIndex::search);
}

}  // namespace nembed::python
