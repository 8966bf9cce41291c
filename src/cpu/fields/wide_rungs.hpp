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
        transfer_(Transfer<Real, D>::of_order(options.order)),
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
  Table potentials(const std::vector<Key<D>>& keys) const {
    // The widest rungs have few tiles, so all rungs are convolved in one parallel loop.
    std::vector<Table> blocks;
    std::vector<std::pair<Index, Id>> tiles;
    for (std::size_t rung = 0; rung < charges_.size(); ++rung) {
      blocks.push_back(parents_of(rung ? blocks.back().keys() : keys, convolution_.block_size));
      for (Id tile = 0; tile < blocks.back().count(); ++tile) tiles.emplace_back(rung, tile);
    }
    parallel_chunks(tiles.size(), (tiles_per_task + 1) / 2, [&](Index begin, Index end) {
      Buffer<Real> plane(convolution_.plane_size, 0);
      for (Index i = begin; i < end; ++i) {
        const Index rung = tiles[i].first, tile = tiles[i].second;
        convolution_.potential(
            blocks[rung].keys()[tile],
            [&](const Key<D>& key, const auto& add) { add(charges_[rung].find(key)); },
            Real(weights_[rung]), blocks[rung].patch(tile), plane.data());
      }
    });
    for (; blocks.size() > 1; blocks.pop_back()) {
      Table& finer = blocks.end()[-2];
      parallel_chunks(finer.count(), 2 * tiles_per_task, [&](Index begin, Index end) {
        Buffer<Real> scratch(scratch_size());
        for (Id tile = Id(begin); tile < end; ++tile)
          add_potential(blocks.back(), finer.keys()[tile], finer.patch(tile), scratch.data());
      });
    }
    return std::move(blocks[0]);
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
    // A parent's work is that of its children.
    const Index per_task = chunk_count(tiles_per_task * parents.count(), keys.size() + 1);
    parallel_chunks(parents.count(), std::max<Index>(per_task, 1), [&](Index begin, Index end) {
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
  const Transfer<Real, D>& transfer_;
  std::vector<double> weights_;
  std::vector<Table> charges_;
};

}  // namespace nembed
