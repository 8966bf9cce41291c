// Points sorted into the cubes of a lattice through the origin. Only occupied cubes cost memory.
#pragma once

#include <cmath>

#include "fields/bounds.hpp"
#include "fields/key_table.hpp"
#include "nembed/field.hpp"

namespace nembed {

// Consecutive sorted points of one box: a unit of work.
struct Piece {
  Id box, begin, end;
};

template <class Real, int D>
class Boxes {
 public:
  Boxes(Sources<Real> sources, double side) : scale_(Real(1 / side)) {
    const Index size = sources.points.rows;
    if (size > 0) sort(sources);
    starts_.push_back(Id(size));
  }

  Id count() const { return Id(keys_.size()); }
  const std::vector<Key<D>>& keys() const { return keys_; }
  const Key<D>& key(Id box) const { return keys_[box]; }
  Piece whole(Id box) const { return {box, starts_[box], starts_[box + 1]}; }
  Id population(Id box) const { return starts_[box + 1] - starts_[box]; }

  // The box at `key`, or -1 if it is empty.
  Id find(const Key<D>& key) const {
    if (box_of_slot_.empty()) return table_.find(key);
    for (int axis = 0; axis < D; ++axis) {
      if (key[axis] < low_[axis] || key[axis] > high_[axis]) return -1;
    }
    return box_of_slot_[slot_of(key)];
  }

  // Every box, cut into pieces of at most `most` points.
  std::vector<Piece> pieces(Id most) const {
    std::vector<Piece> pieces;
    for (Id box = 0; box < count(); ++box) {
      for (Index begin = starts_[box]; begin < starts_[box + 1]; begin += most) {
        pieces.push_back({box, Id(begin), Id(std::min<Index>(begin + most, starts_[box + 1]))});
      }
    }
    return pieces;
  }

  // Has fill(sums) write the points' sums by sorted position, and copies them to `out`. Both this
  // and the sort run through the points as given and touch one stream for each box, which the cache
  // holds.
  template <class Fill>
  void write_sums(Sums<Real> out, const Fill& fill) const {
    Buffer<Real> values(positions_.size()), forces(values.size() * D);
    fill(Sums<Real>{values.data(), forces.data()});
    parallel_chunks(values.size(), points_per_task, [&](Index begin, Index end) {
      for (Index n = begin; n < end; ++n) {
        const Index i = positions_[n], soon = positions_[std::min(n + look_ahead, end - 1)];
        __builtin_prefetch(&values[soon]);
        __builtin_prefetch(&forces[soon * D]);
        out.value[n] = values[i];
        for (int axis = 0; axis < D; ++axis) out.force[n * D + axis] = forces[i * D + axis];
      }
    });
  }

  // By sorted position. A vector may be loaded at any of them.
  std::array<Buffer<Real>, D> offsets;  // from the box's corner, in sides: within [0, 1]
  Buffer<Real> weights;                 // empty for all ones

 private:
  static constexpr Real farthest_box = 1 << 30;
  // There are more streams than the processor follows by itself.
  static constexpr Index look_ahead = 48, batch = 128;
  static constexpr Index points_per_task = 4096;

  static std::int32_t floor_of(Real x) {
    const auto truncated = std::int32_t(x);
    return truncated - (x < Real(truncated));
  }

  Key<D> key_of(const Real* point) const {
    Key<D> key;
    for (int axis = 0; axis < D; ++axis) key[axis] = floor_of(point[axis] * scale_);
    return key;
  }

  Id slot_of(const Key<D>& key) const {
    Id slot = 0;
    for (int axis = D - 1; axis >= 0; --axis) {
      slot = slot * (high_[axis] - low_[axis] + 1) + (key[axis] - low_[axis]);
    }
    return slot;
  }

  // Gives each point a slot that stands for its box, and returns the number of slots. A compact
  // set takes its place in the bounding box, in parallel; a scattered one goes through the table.
  Index assign_slots(Matrix<const Real> points, Id* __restrict slots) {
    const auto bounds = bounds_of<Real, D>(points);
    double volume = 1;
    for (int axis = 0; axis < D; ++axis) {
      if (std::max(-bounds.low[axis], bounds.high[axis]) * scale_ >= farthest_box) {
        throw std::domain_error("a point lies too far from the origin");
      }
      low_[axis] = floor_of(bounds.low[axis] * scale_);
      high_[axis] = floor_of(bounds.high[axis] * scale_);
      volume *= double(high_[axis]) - low_[axis] + 1;
    }
    if (volume > std::min<double>(2 * points.rows + 1024, farthest_box)) {
      for (Index n = 0; n < points.rows; ++n) slots[n] = table_.insert(key_of(points[n]));
      return table_.keys().size();
    }
    parallel_chunks(points.rows, points_per_task, [&](Index begin, Index end) {
      const Real* __restrict coordinates = points.data;
      Id* __restrict out = slots;
      for (Index n = begin; n < end; ++n) out[n] = slot_of(key_of(coordinates + n * D));
    });
    box_of_slot_.assign(Index(volume), -1);
    return Index(volume);
  }

  // A stable counting sort, whose result does not depend on how it is shared out.
  void sort(Sources<Real> sources) {
    const Index size = sources.points.rows;
    positions_.resize(size);
    Id* slots = positions_.data();  // until each is replaced by the position
    const Index slot_count = assign_slots(sources.points, slots);
    // More shares than threads, so that a thread that is held up delays the others little.
    const Index shares =
        std::clamp<Index>(size / std::max<Index>(slot_count, 2048), 1, 4 * thread_count());
    const Index share = chunk_count(size, shares), stride = round_up(slot_count, 16);
    Buffer<Id> cursors(shares * stride, 0);
    parallel_chunks(size, share, [&](Index begin, Index end) {
      Id* counts = &cursors[begin / share * stride];
      for (Index n = begin; n < end; ++n) ++counts[slots[n]];
    });

    Id position = 0, slot = 0;
    const auto open_slot = [&](const Key<D>& key) {
      const Id start = position;
      for (Index s = 0; s < shares; ++s)
        position += std::exchange(cursors[s * stride + slot], position);
      if (position > start) {
        if (!box_of_slot_.empty()) box_of_slot_[slot] = count();
        keys_.push_back(key);
        starts_.push_back(start);
      }
      ++slot;
    };
    if (box_of_slot_.empty()) {
      for (const auto& key : table_.keys()) open_slot(key);
    } else {
      for_each_key<D>(low_, high_, open_slot);
    }

    for (auto& column : offsets) allocate(column);
    if (sources.weights) allocate(weights);
    parallel_chunks(size, share, [&](Index begin, Index end) {
      Id* cursor = &cursors[begin / share * stride];
      for (Index first = begin; first < end; first += batch) {
        copy_batch(sources, first, std::min(batch, end - first), cursor);
      }
    });
  }

  void copy_batch(Sources<Real> sources, Index first, Index count, Id* __restrict cursors) {
    Id* __restrict positions = &positions_[first];
    for (Index n = 0; n < count; ++n) {
      positions[n] = cursors[positions[n]]++;
      for (auto& column : offsets) __builtin_prefetch(&column[positions[n]], 1);
    }
    Real places[batch * D];
    for (Index i = 0; i < count * D; ++i) places[i] = sources.points[first][i] * scale_;
    for (Index i = 0; i < count * D; ++i) places[i] -= Real(floor_of(places[i]));
    for (Index n = 0; n < count; ++n) {
      for (int axis = 0; axis < D; ++axis) offsets[axis][positions[n]] = places[n * D + axis];
    }
    for (Index n = 0; sources.weights && n < count; ++n)
      weights[positions[n]] = sources.weights[first + n];
  }

  void allocate(Buffer<Real>& column) const {
    column.resize(positions_.size() + lanes<Real>);
    std::fill(column.end() - lanes<Real>, column.end(), Real(0));
  }

  Buffer<Id> positions_;  // of each point, once sorted
  Real scale_;
  Key<D> low_{}, high_{};
  std::vector<Key<D>> keys_;
  std::vector<Id> starts_;
  std::vector<Id> box_of_slot_;  // for a compact set
  KeyTable<D> table_;            // for a scattered one
};

}  // namespace nembed
