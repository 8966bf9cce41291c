#pragma once

#include <numeric>

#include "nembed/matrix.hpp"

namespace nembed {

// A stable counting sort of 0 ... size - 1 by key(i) < key_count.
struct Groups {
  template <class KeyOf>
  Groups(Index size, Index key_count, const KeyOf& key) : starts(key_count + 2, 0), members(size) {
    for (Index i = 0; i < size; ++i) ++starts[key(i) + 2];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (Index i = 0; i < size; ++i) members[starts[key(i) + 1]++] = Id(i);
  }

  std::vector<Index> starts;
  Buffer<Id> members;
};

}  // namespace nembed
