// A view of the user's array that keeps it alive. Data is too large to convert unasked.
#pragma once

#include "bindings.hpp"
#include "nembed/rows.hpp"

namespace nembed::python {

inline Values values_of(const py::array& array) {
  require(array.flags() & py::array::c_style, "expected a contiguous array");
  require(std::uintptr_t(array.data()) % array.itemsize() == 0, "expected an aligned array");
  if (array.dtype().equal(py::dtype("float16"))) return static_cast<const Half*>(array.data());
  std::optional<Values> values;
  [&]<class... T>() {
    ((array.dtype().equal(py::dtype::of<T>()) && (values = static_cast<const T*>(array.data()))),
     ...);
  }.operator()<std::uint8_t, std::int8_t, std::uint16_t, std::int16_t, std::int32_t, std::int64_t,
               float, double>();
  require(values.has_value(), "the kernels do not read this type");
  return *values;
}

inline void require_rising_columns(const Index* starts, const Id* columns, Index rows) {
  for (Index n = 0; n < rows; ++n) {
    const Id *first = columns + starts[n], *last = columns + starts[n + 1];
    require(std::adjacent_find(first, last, std::greater_equal{}) == last,
            "the columns of a sparse row do not rise");
  }
}

class BoundRows {
 public:
  // Starts, columns and width.
  using Pattern = std::optional<std::tuple<Array<Index>, Array<Id>, Index>>;

  BoundRows(const py::array& values, const Pattern& pattern, const std::string& metric,
            double factor, const std::optional<Array<double>>& origin)
      : values_(values), pattern_(pattern), origin_(origin) {
    rows_.values = values_of(values);
    if (pattern) {
      const auto& [starts, columns, width] = *pattern_;
      rows_.rows = checked_pattern(starts, columns, width);
      rows_.cols = width;
      rows_.starts = starts.data();
      rows_.columns = columns.data();
      require(values.size() == columns.size(), "an array has the wrong size");
      require_rising_columns(rows_.starts, rows_.columns, rows_.rows);
    } else {
      require(values.ndim() == 2, "expected a matrix");
      rows_.rows = values.shape(0);
      rows_.cols = values.shape(1);
    }
    require(rows_.rows < most_rows && rows_.cols > 0, "too many rows, or no column");
    require(metric == "euclidean" || metric == "cosine" || metric == "correlation",
            "unknown metric");
    if (metric != "euclidean")
      rows_.metric = metric == "cosine" ? Metric::cosine : Metric::correlation;
    rows_.factor = factor;
    rows_.origin = origin ? sized(*origin_, rows_.cols) : nullptr;
  }

  const Rows& operator*() const { return rows_; }
  const Rows* operator->() const { return &rows_; }

  const Id* checked(const Array<Id>& chosen, Index count) const {
    require_within(chosen, 0, rows_.rows);
    return sized(chosen, count);
  }

 private:
  py::array values_;
  Pattern pattern_;
  std::optional<Array<double>> origin_;
  Rows rows_{};
};

}  // namespace nembed::python
