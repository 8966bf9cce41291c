// The sources of boxes too empty for a series, around one group of target boxes.
#pragma once

#include "fields/boxes.hpp"
#include "fields/direct.hpp"

namespace nembed {

template <class Real, int D>
class LooseSources {
 public:
  // Starts on the boxes from `low` to `high`. Each must then be visited, the first axis fastest.
  void reset(const Key<D>& low, const Key<D>& high, double side) {
    low_ = low;
    side_ = Real(side);
    for (int axis = 0; axis < D; ++axis) extent_[axis] = high[axis] - low[axis] + 1;
    sources_.clear();
    starts_.assign(1, 0);
  }

  void skip_box() { starts_.push_back(Id(sources_.size())); }

  void add_box(const Boxes<Real, D>& boxes, Id box) {
    const Piece piece = boxes.whole(box);
    for (Id i = piece.begin; i < piece.end; ++i) {
      sources_.push_back({place_of(boxes, box, i), boxes.weights.empty() ? 1 : boxes.weights[i]});
    }
    skip_box();
  }

  // Adds the sums from the boxes within `reach` boxes of a piece of targets.
  void add_sums(const Boxes<Real, D>& targets, Piece piece, int reach, Sums<Real> out) {
    if (sources_.empty()) return;
    const Index stride = round_up(sources_.size(), lanes<Real>);
    columns_.resize((D + 1) * stride);
    Index count = 0;
    const auto append = [&](const Source& source) {
      for (int axis = 0; axis < D; ++axis) columns_[axis * stride + count] = source.at[axis];
      columns_[D * stride + count++] = source.weight;
    };
    Key<D> first, last;
    for (int axis = 0; axis < D; ++axis) {
      first[axis] = targets.key(piece.box)[axis] - low_[axis] - reach;
      last[axis] = first[axis] + (axis == 0 ? 0 : 2 * reach);
    }
    for_each_key<D>(first, last, [&](const Key<D>& row) {
      Index box = 0;
      for (int axis = D - 1; axis >= 0; --axis) box = box * extent_[axis] + row[axis];
      for (Id m = starts_[box]; m < starts_[box + 2 * reach + 1]; ++m) append(sources_[m]);
    });
    while (count % lanes<Real> != 0) append({});

    for (Id i = piece.begin; count > 0 && i < piece.end; ++i) {
      add_direct_sums<Real, D>(Gaussian{}, place_of(targets, piece.box, i).data(), columns_.data(),
                               stride, &columns_[D * stride], count, out.value[i],
                               out.force + Index(i) * D);
    }
  }

 private:
  struct Source {
    std::array<Real, D> at;
    Real weight;
  };

  // Relative to the first box, so that no precision is lost far from the origin.
  std::array<Real, D> place_of(const Boxes<Real, D>& boxes, Id box, Id position) const {
    std::array<Real, D> at;
    for (int axis = 0; axis < D; ++axis) {
      at[axis] = (Real(boxes.key(box)[axis] - low_[axis]) + boxes.offsets[axis][position]) * side_;
    }
    return at;
  }

  Key<D> low_{}, extent_{};
  Real side_ = 0;
  std::vector<Source> sources_;
  std::vector<Id> starts_;  // of each box's sources
  Buffer<Real> columns_;
};

}  // namespace nembed
