// Sorts a short list by counting, which never branches on its keys.
#pragma once

#include "simd/vector.hpp"

namespace nembed {

// The work is quadratic, so beyond this many keys a sort by comparisons is faster.
constexpr Index most_keys_to_rank = 24 * lanes<Id>;

// Each key's place in rising order; the earlier one wins a tie. Both arrays need room for a whole
// vector past `count`, and no key may be the least Id.
inline void rank_keys(Id* keys, Id count, Id* ranks) {
  using Ids = Vec<Id>;
  constexpr Id W = lanes<Id>;
  std::fill_n(keys + count, W, 0);
  for (Id first = 0; first < count; first += W) {
    const Ids own = load(keys + first);
    Ids before{};  // a mask is -1 where it holds
    for (Id j = 0; j < first; ++j) before -= keys[j] <= own;
    for (Id j = first; j < std::min(first + W, count); ++j) {
      before -= keys[j] + (j - first < lane_numbers<Ids>()) < own;
    }
    for (Id j = first + W; j < count; ++j) before -= keys[j] < own;
    store(ranks + first, before);
  }
}

}  // namespace nembed
