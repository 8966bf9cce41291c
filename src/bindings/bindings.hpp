// NumPy arrays as the kernels' views. Every size and index is checked here, never in a kernel.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <stdexcept>

#include "nembed/indices.hpp"

// pybind11's own caster makes an empty array for each argument, and then has NumPy convert the real
// one even if it fits. That is most of what a call on a small map costs.
template <class T>
struct pybind11::detail::pyobject_caster<pybind11::array_t<T, pybind11::array::c_style>> {
  using Array = array_t<T, array::c_style>;
  PYBIND11_TYPE_CASTER(Array, handle_type_name<Array>::name);

  pyobject_caster() : value(reinterpret_steal<Array>(handle())) {}

  bool load(handle given, bool may_convert) {
    if (Array::check_(given)) {
      value = reinterpret_borrow<Array>(given);
    } else if (may_convert) {
      value = Array::ensure(given);
    }
    return bool(value);
  }

  static handle cast(const handle& array, return_value_policy, handle) { return array.inc_ref(); }
};

namespace nembed::python {

namespace py = pybind11;

template <class T>
using Array = py::array_t<T, py::array::c_style>;

constexpr Index most_rows = std::numeric_limits<Id>::max() - 65536;

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

template <class T>
Matrix<const T> matrix(const Array<T>& array) {
  require(array.ndim() == 2 && array.shape(1) > 0, "expected a matrix with at least one column");
  require(array.shape(0) < most_rows, "too many rows");
  return {array.data(), array.shape(0), array.shape(1)};
}

template <class T>
Matrix<T> writable(Array<T>& array) {
  return {array.mutable_data(), array.shape(0), array.shape(1)};
}

template <class T>
const T* sized(const Array<T>& array, Index size) {
  require(array.size() == size, "an array has the wrong size");
  return array.data();
}

inline std::span<const Id> span_of(const Array<Id>& ids) {
  return {ids.data(), std::size_t(ids.size())};
}

inline void require_within(const Array<Id>& ids, Id least, Index end) {
  require(all_within(span_of(ids), least, end), "an index is out of range");
}

// The inverse of a permutation.
inline Buffer<Id> places_in(const Array<Id>& order) {
  require_within(order, 0, order.size());
  Buffer<Id> places(order.size());
  require(invert(span_of(order), places.data()), "an order repeats a point");
  return places;
}

inline const Id* permutation(const Array<Id>& order, Index size) {
  places_in(order);
  return sized(order, size);
}

// Returns the number of rows.
inline Index checked_pattern(const Array<Index>& starts, const Array<Id>& columns, Index width) {
  const Index rows = starts.size() - 1;
  const Index* first = starts.data();
  require(rows >= 0 && first[0] == 0 && first[rows] == columns.size() &&
              std::is_sorted(first, first + rows + 1),
          "the rows' starts do not fit the columns");
  require_within(columns, 0, width);
  return rows;
}

inline SparseRows sparse_rows(const Array<Index>& starts, const Array<Id>& columns,
                              const Array<float>& values, Index width) {
  return {checked_pattern(starts, columns, width), starts.data(), columns.data(),
          sized(values, columns.size())};
}

// Hands a buffer to NumPy without a copy.
template <class T>
Array<T> adopt(Buffer<T>& buffer, const std::vector<Index>& shape) {
  auto* kept = new Buffer<T>(std::move(buffer));
  const py::capsule owner(kept, [](void* memory) { delete static_cast<Buffer<T>*>(memory); });
  return Array<T>(shape, kept->data(), owner);
}

template <class T>
Array<T> flat(Buffer<T>& buffer) {
  return adopt(buffer, {Index(buffer.size())});
}

// For results that are made at every step: their memory is reused.
template <class T>
Array<T> new_array(const std::vector<Index>& shape) {
  Buffer<T> buffer(std::accumulate(shape.begin(), shape.end(), Index{1}, std::multiplies{}));
  return adopt(buffer, shape);
}

template <class Work>
auto without_gil(const Work& work) {
  const py::gil_scoped_release release;
  return work();
}

// Allocates k ids and k numbers for each row, and has `fill` write them.
template <class Fill>
py::tuple new_neighbors(Index rows, Index k, const Fill& fill) {
  require(k > 0 && k < (1 << 28), "the number of neighbours is out of range");
  Array<Id> ids({rows, k});
  Array<float> numbers({rows, k});
  without_gil([&, to = writable(ids), values = numbers.mutable_data()] { fill(to, values); });
  return py::make_tuple(ids, numbers);
}

void bind_fields(py::module_& module);
void bind_graphs(py::module_& module);
void bind_neighbors(py::module_& module);
void bind_placement(py::module_& module);
void bind_vectors(py::module_& module);

}  // namespace nembed::python
