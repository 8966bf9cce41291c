// The Fast Gauss Transform. Boxes of sources become Hermite series, which are translated into a
// Taylor series for each box of targets; the sources of nearly empty boxes are summed directly.
// Translations sweep one axis at a time over a group of target boxes, so that a box costs about
// D (2K + 1) of them in place of D (2K + 1)^D.
#include "fields/gauss_series.hpp"
#include "fields/loose_sources.hpp"

namespace nembed {
namespace {

// Target boxes along a group's side. Larger groups share more of a sweep and need more scratch.
template <int D>
constexpr int group_side = D == 1   ? 64
                           : D == 2 ? 16
                                    : 8;

// The most points that one task takes, which also bounds the rounding error of a moment.
constexpr Id piece_size = 4096;

template <class Real, int D>
struct Expansions {
  Expansions(Sources<Real> sources, FgtOptions options)
      : reach(options.reach),
        series(options),
        boxes(sources, series.side),
        first_(boxes.count(), -1) {
    auto pieces = boxes.pieces(piece_size);
    std::erase_if(pieces,
                  [&](Piece piece) { return boxes.population(piece.box) < options.min_points; });
    const Index size = series.size(0);
    moments_.resize(pieces.size() * size);
    parallel_chunks(pieces.size(), 1 + pieces.size() / 256, [&](Index begin, Index end) {
      Buffer<Vec<Real>> scratch(size);
      for (Index p = begin; p < end; ++p)
        series.form(boxes, pieces[p], scratch.data(), &moments_[p * size]);
    });
    for (Index p = 0; p < Index(pieces.size()); ++p) {
      Index& first = first_[pieces[p].box];
      for (Index a = 0; first >= 0 && a < size; ++a) moments_[first + a] += moments_[p * size + a];
      if (first < 0) first = p * size;
    }
  }

  // Null for a box whose sources are summed directly.
  const Real* moments(Id box) const { return first_[box] < 0 ? nullptr : &moments_[first_[box]]; }

  const int reach;
  const GaussSeries<Real, D> series;
  const Boxes<Real, D> boxes;

 private:
  std::vector<Index> first_;
  Buffer<Real> moments_;
};

// Evaluates one group of target boxes after another, reusing its scratch.
template <class Real, int D>
class Sweep {
 public:
  explicit Sweep(const Expansions<Real, D>& sources) : sources_(sources) {}

  void evaluate(const Boxes<Real, D>& targets, const Piece* begin, const Piece* end,
                Sums<Real> out) {
    plan(targets, begin, end);
    Key<D> source{};
    sweep<D - 1>(source);
    const Level& top = levels_[D - 1];
    for (const Piece* piece = begin; piece < end; ++piece) {
      const Id slot = top.slot_at[place_of(targets.key(piece->box), D - 1)];
      if (top.filled[slot]) {
        sources_.series.evaluate(&top.series[slot * top.size], targets, *piece, out);
      } else {
        std::fill(out.value + piece->begin, out.value + piece->end, Real(0));
        std::fill(out.force + Index(piece->begin) * D, out.force + Index(piece->end) * D, Real(0));
      }
      loose_.add_sums(targets, *piece, sources_.reach, out);
    }
  }

 private:
  // Level a holds series translated along axes 0 to a, for the places on those axes that lead to a
  // target.
  struct Level {
    Index size;
    std::vector<Id> slot_at;  // by place; -1 where nothing is needed
    std::vector<Id> place_of_slot;
    std::vector<char> filled;
    Buffer<Real> series;
  };

  Id place_of(const Key<D>& key, int last_axis) const {
    Id place = 0;
    for (int axis = last_axis; axis >= 0; --axis)
      place = place * group_side<D> + (key[axis] - low_[axis]);
    return place;
  }

  void plan(const Boxes<Real, D>& targets, const Piece* begin, const Piece* end) {
    low_ = high_ = targets.key(begin->box);
    for (const Piece* piece = begin; piece < end; ++piece) {
      for (int axis = 0; axis < D; ++axis) {
        low_[axis] = std::min(low_[axis], targets.key(piece->box)[axis]);
        high_[axis] = std::max(high_[axis], targets.key(piece->box)[axis]);
      }
    }
    Key<D> first, last;
    for (int axis = 0; axis < D; ++axis) {
      first[axis] = low_[axis] - sources_.reach;
      last[axis] = high_[axis] + sources_.reach;
      Level& level = levels_[axis];
      level.size = sources_.series.size(axis + 1);
      level.slot_at.assign(power(group_side<D>, axis + 1), -1);
      level.place_of_slot.clear();
      for (const Piece* piece = begin; piece < end; ++piece) {
        const Id place = place_of(targets.key(piece->box), axis);
        if (level.slot_at[place] >= 0) continue;
        level.slot_at[place] = Id(level.place_of_slot.size());
        level.place_of_slot.push_back(place);
      }
      level.series.resize(level.place_of_slot.size() * level.size);
    }
    loose_.reset(first, last, sources_.series.side);
  }

  // Fills level Axis from the source boxes that share `source`'s place on the higher axes.
  template <int Axis>
  void sweep(Key<D>& source) {
    levels_[Axis].filled.assign(levels_[Axis].place_of_slot.size(), false);
    const Id last = high_[Axis] + sources_.reach;
    for (source[Axis] = low_[Axis] - sources_.reach; source[Axis] <= last; ++source[Axis]) {
      if constexpr (Axis == 0) {
        const Id box = sources_.boxes.find(source);
        const Real* moments = box < 0 ? nullptr : sources_.moments(box);
        if (moments) pass_on<0>(moments, source[0], 0);
        box < 0 || moments ? loose_.skip_box() : loose_.add_box(sources_.boxes, box);
      } else {
        sweep<Axis - 1>(source);
        const Level& below = levels_[Axis - 1];
        for (Id slot = 0; slot < Id(below.filled.size()); ++slot) {
          if (!below.filled[slot]) continue;
          pass_on<Axis>(&below.series[slot * below.size], source[Axis], below.place_of_slot[slot]);
        }
      }
    }
  }

  // Translates a series at `from` on Axis to every needed place within reach.
  template <int Axis>
  void pass_on(const Real* series, Id from, Id place_below) {
    Level& level = levels_[Axis];
    const Id last = std::min(high_[Axis], from + sources_.reach);
    for (Id to = std::max(low_[Axis], from - sources_.reach); to <= last; ++to) {
      const Id slot = level.slot_at[(to - low_[Axis]) * power(group_side<D>, Axis) + place_below];
      if (slot < 0) continue;
      Real* out = &level.series[slot * level.size];
      if (!std::exchange(level.filled[slot], true)) std::fill_n(out, level.size, Real(0));
      sources_.series.template translate<Axis>(series, to - from, out);
    }
  }

  const Expansions<Real, D>& sources_;
  Key<D> low_{}, high_{};
  std::array<Level, D> levels_;
  LooseSources<Real, D> loose_;
};

template <class Real, int D>
class FgtField final : public Field<Real> {
 public:
  FgtField(Sources<Real> sources, FgtOptions options) : sources_(sources, options) {}

  void evaluate(Matrix<const Real> targets, Sums<Real> out) const override {
    evaluate_boxes(Boxes<Real, D>({targets}, sources_.series.side), out);
  }

  void evaluate_at_sources(Sums<Real> out) const override { evaluate_boxes(sources_.boxes, out); }

 private:
  void evaluate_boxes(const Boxes<Real, D>& targets, Sums<Real> out) const {
    targets.write_sums(out, [&](Sums<Real> sorted) { sweep_groups(targets, sorted); });
  }

  void sweep_groups(const Boxes<Real, D>& targets, Sums<Real> out) const {
    KeyTable<D> groups;
    std::vector<Id> group_of(targets.count());
    for (Id box = 0; box < targets.count(); ++box) {
      Key<D> key = targets.key(box);
      for (auto& part : key) part &= -group_side<D>;
      group_of[box] = groups.insert(key);
    }
    auto pieces = targets.pieces(piece_size);
    std::stable_sort(pieces.begin(), pieces.end(),
                     [&](Piece a, Piece b) { return group_of[a.box] < group_of[b.box]; });

    // A run is the pieces of one group, cut short where the group is crowded.
    std::vector<Index> runs;
    for (Index p = 0, points = 0; p < Index(pieces.size()); ++p) {
      if (p == 0 || group_of[pieces[p].box] != group_of[pieces[p - 1].box] ||
          points >= power(2, D) * piece_size) {
        runs.push_back(p);
        points = 0;
      }
      points += pieces[p].end - pieces[p].begin;
    }
    const Index run_count = runs.size();
    runs.push_back(pieces.size());
    parallel_chunks(run_count, 1 + run_count / 512, [&](Index begin, Index end) {
      Sweep<Real, D> sweep(sources_);
      for (Index r = begin; r < end; ++r)
        sweep.evaluate(targets, pieces.data() + runs[r], pieces.data() + runs[r + 1], out);
    });
  }

  Expansions<Real, D> sources_;
};

}  // namespace

template <class Real>
std::unique_ptr<Field<Real>> make_fgt_field(Sources<Real> sources, FgtOptions options) {
  if (options.terms < 1 || options.terms > max_fgt_terms || options.reach < 0 ||
      !(options.box_ratio > 0)) {
    throw std::invalid_argument("the transform needs 1 to 30 terms, a box ratio and a reach");
  }
  return with_dimension(sources.points.cols, [&]<int D>() -> std::unique_ptr<Field<Real>> {
    return std::make_unique<FgtField<Real, D>>(sources, options);
  });
}

template std::unique_ptr<Field<float>> make_fgt_field(Sources<float>, FgtOptions);
template std::unique_ptr<Field<double>> make_fgt_field(Sources<double>, FgtOptions);

}  // namespace nembed
