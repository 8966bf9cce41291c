#pragma once

#include "nembed/distances.hpp"

namespace nembed {

// `scan` for many queries among sets.
void scan_bits(Measure measure, const Asked& asked, BitPoints points, std::span<const Id> members,
               Id first, Ranked out);

}  // namespace nembed
