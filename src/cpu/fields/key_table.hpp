// Numbers lattice keys in the order in which they first appear: an open-addressing hash table.
#pragma once

#include "runtime/dimension.hpp"

namespace nembed {

template <int D>
class KeyTable {
 public:
  // The number of `key`, or -1.
  Id find(const Key<D>& key) const { return slots_[slot_of(key)]; }

  Id insert(const Key<D>& key) {
    const std::size_t slot = slot_of(key);
    if (slots_[slot] >= 0) return slots_[slot];
    slots_[slot] = Id(keys_.size());
    keys_.push_back(key);
    if (4 * keys_.size() > slots_.size()) grow();
    return Id(keys_.size() - 1);
  }

  const std::vector<Key<D>>& keys() const { return keys_; }

 private:
  std::size_t slot_of(const Key<D>& key) const {
    std::uint64_t hash = 0;
    for (const auto part : key) hash = (hash + std::uint32_t(part)) * 0x9E3779B97F4A7C15u;
    std::size_t slot = hash >> (64 - bits_);
    while (slots_[slot] >= 0 && differs(keys_[slots_[slot]], key)) {
      slot = (slot + 1) & (slots_.size() - 1);
    }
    return slot;
  }

  static bool differs(const Key<D>& a, const Key<D>& b) {
    std::int32_t difference = 0;
    for (int axis = 0; axis < D; ++axis) difference |= a[axis] ^ b[axis];
    return difference != 0;
  }

  void grow() {
    slots_.assign(std::size_t{1} << ++bits_, -1);
    for (std::size_t id = 0; id < keys_.size(); ++id) slots_[slot_of(keys_[id])] = Id(id);
  }

  int bits_ = 6;
  std::vector<Id> slots_ = std::vector<Id>(64, -1);
  std::vector<Key<D>> keys_;
};

}  // namespace nembed
