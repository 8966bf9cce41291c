// The wider Gaussians of a ladder. Each has a grid three times as coarse as the one before, made
// from that one's charges, so the points are spread and read only once for all of them.
#pragma once

#include "fields/transfer.hpp"

namespace nembed {

template <class Real, int D>
class WideRungs {
  using Table = PatchTable<Real, D>;
  // So few tiles are not worth another thread.
  static constexpr Index tiles_per_task = D == 3 ? 1 : 4;

 public:
  // `keys` and patches_at(key, add, spare_patch) give the tiles of the finest grid.
  template <class PatchesAt>
  WideRungs(const Convolution<Real, D>& convolution, const GridOptions& options,
            const std::vector<Key<D>>& keys, const PatchesAt& patches_at)
      : convolution_(convolution),
        transfer_(options.order),
        weights_(options.rungs.begin() + 1, options.rungs.end()) {
    charges_.reserve(weights_.size());
    charges_.push_back(coarser(keys, patches_at));
    while (charges_.size() < weights_.size()) {
      const Table& finer = charges_.back();
      charges_.push_back(coarser(
          finer.keys(), [&](const Key<D>& key, const auto& add, Real*) { add(finer.find(key)); }));
    }
  }

  // The potential of all these rungs, on the parents of the finest grid's tiles at `keys`.
  Table potentials(const std::vector<Key<D>>& keys, std::size_t rung = 0) const {
    Table blocks = parents_of(keys, convolution_.block_size);
    const bool is_widest = rung + 1 == charges_.size();
    const Table wider = is_widest ? Table(0) : potentials(blocks.keys(), rung + 1);
    const auto patches_at = [&](const Key<D>& key, const auto& add) {
      add(charges_[rung].find(key));
    };
    parallel_chunks(blocks.count(), tiles_per_task, [&](Index begin, Index end) {
      Buffer<Real> plane(convolution_.plane_size, 0), scratch(scratch_size());
      for (Id tile = Id(begin); tile < end; ++tile) {
        const Key<D>& key = blocks.keys()[tile];
        Real* block = blocks.patch(tile);
        convolution_.potential(key, patches_at, Real(weights_[rung]), block, plane.data());
        if (!is_widest) add_potential(wider, key, block, scratch.data());
      }
    });
    return blocks;
  }

  void add_potential(const Table& parents, const Key<D>& key, Real* block, Real* scratch) const {
    transfer_.add_potential(key, parents.find(parent_of<D>(key)), block, convolution_.block_strides,
                            scratch);
  }

  Index scratch_size() const { return transfer_.scratch_size(); }

 private:
  static Table parents_of(const std::vector<Key<D>>& keys, Index size) {
    Table parents(size);
    for (const auto& key : keys) parents.add(parent_of<D>(key));
    parents.allocate();
    return parents;
  }

  template <class PatchesAt>
  Table coarser(const std::vector<Key<D>>& keys, const PatchesAt& patches_at) const {
    const Index size = convolution_.patch_size;
    Table parents = parents_of(keys, size);
    parallel_chunks(parents.count(), tiles_per_task, [&](Index begin, Index end) {
      Buffer<Real> spare_patch(size), scratch(scratch_size());
      for (Id tile = Id(begin); tile < end; ++tile) {
        Real* parent = parents.patch(tile);
        std::fill_n(parent, size, Real(0));
        Key<D> low = parents.keys()[tile], high;
        for (int axis = 0; axis < D; ++axis)
          high[axis] = (low[axis] *= rung_ratio) + rung_ratio - 1;
        for_each_key<D>(low, high, [&](const Key<D>& child) {
          const auto add = [&](const Real* patch) {
            if (!patch) return;
            transfer_.add_charges(child, patch, parent, convolution_.patch_strides, scratch.data());
          };
          patches_at(child, add, spare_patch.data());
        });
      }
    });
    return parents;
  }

  const Convolution<Real, D>& convolution_;
  Transfer<Real, D> transfer_;
  std::vector<double> weights_;
  std::vector<Table> charges_;
};

}  // namespace nembed
