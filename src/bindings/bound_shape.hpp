// Reads Python's AttractionShape.
#pragma once

#include "bindings.hpp"
#include "nembed/graph.hpp"

namespace nembed::python {

inline AttractionShape shape_of(const py::object& shape) {
  const AttractionShape read{shape.attr("is_quadratic").cast<bool>(),
                             shape.attr("a").cast<double>(), shape.attr("b").cast<double>(),
                             shape.attr("softening").cast<double>()};
  require(read.a > 0 && read.b > 0 && read.softening >= 0, "a shape's parameter is out of range");
  return read;
}

}  // namespace nembed::python
