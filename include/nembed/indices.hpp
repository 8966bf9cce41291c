// Passes over lists of points' numbers.
#pragma once

#include <span>

#include "nembed/matrix.hpp"

namespace nembed {

bool all_within(std::span<const Id> ids, Id least, Index end);

// places[order[i]] = i, for ids within range. Says whether `order` has each of them once.
bool invert(std::span<const Id> order, Id* places);

// Row i of `out` is row ids[i] of `rows`, plus noise of about normal shape and this deviation. The
// noise is a function of the seed and the entry's place alone.
void take_rows(Matrix<const float> rows, std::span<const Id> ids, float deviation,
               std::uint64_t seed, float* out);

// Puts each point in one group with its partner, if that is not -1. Groups are numbered in the
// order of their first members. Returns their number.
Index link_partners(std::span<const Id> partners, Id* groups);

}  // namespace nembed
