// Reads Python's AttractionShape.
#pragma once

#include "bindings.hpp"
#include "nembed/graph.hpp"

namespace nembed::python {

inline AttractionShape shape_of(const py::object& shape) {
  return shape.attr("is_quadratic").cast<bool>() ? AttractionShape::quadratic
                                                 : AttractionShape::logarithmic;
}

}  // namespace nembed::python
