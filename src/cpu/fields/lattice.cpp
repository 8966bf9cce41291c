// Works tile by tile like the sparse grid, and copies each tile's patch to or from the lattice.
#include "nembed/lattice.hpp"

#include "fields/spline.hpp"

namespace nembed {
namespace {

constexpr Id piece_size = 4096;

template <class Real, int D>
class Patches {
 public:
  static constexpr int cells = tile_cells<D>;

  explicit Patches(const Lattice& lattice)
      : splines(lattice.order),
        spacing(lattice.spacing),
        order_(lattice.order),
        side_(cells + order_ - 1) {
    if (!(spacing > 0)) throw std::invalid_argument("a lattice needs a positive spacing");
    for (int axis = 0; axis < D; ++axis) {
      shape_[axis] = lattice.shape[D - 1 - axis];
      strides[axis] = Id(power(side_, axis));
      node_count *= shape_[axis];
    }
  }

  Index size() const { return power(side_, D) + 16; }

  bool holds(const Boxes<Real, D>& tiles, Id tile, Id position) const {
    for (int axis = 0; axis < D; ++axis) {
      const double cell = (tiles.key(tile)[axis] + double(tiles.offsets[axis][position])) * cells;
      if (cell < 0 || cell >= shape_[axis] - order_ + 1) return false;
    }
    return true;
  }

  // Calls visit(place in the patch, place in the lattice, length) for the rows that they share.
  template <class Visit>
  void for_each_row(const Key<D>& tile, const Visit& visit) const {
    Key<D> last;
    for (int axis = 0; axis < D; ++axis) {
      const Index room = shape_[axis] - Index(tile[axis]) * cells;
      if (tile[axis] < 0 || room <= 0) return;
      last[axis] = Id(std::min<Index>(side_, room) - 1);
    }
    const Index length = std::exchange(last[0], 0) + 1;
    for_each_key<D>({}, last, [&](const Key<D>& node) {
      Index in_patch = 0, in_lattice = 0;
      for (int axis = D - 1; axis >= 0; --axis) {
        in_patch += node[axis] * strides[axis];
        in_lattice = in_lattice * shape_[axis] + Index(tile[axis]) * cells + node[axis];
      }
      visit(in_patch, in_lattice, length);
    });
  }

  const Splines<Real, D> splines;
  const double spacing;
  std::array<Id, D> strides;
  Index node_count = 1;

 private:
  Id order_, side_;
  std::array<Index, D> shape_;
};

template <class Real, int D>
void spread_tiles(Sources<Real> sources, const Lattice& lattice, Real* nodes) {
  const Patches<Real, D> patches(lattice);
  const Boxes<Real, D> tiles(sources, patches.cells * patches.spacing);
  std::fill_n(nodes, patches.node_count, Real(0));
  // Tiles whose keys agree in parity never overlap, so each such set can be added at once.
  std::array<std::vector<Id>, 1 << D> by_parity;
  for (Id tile = 0; tile < tiles.count(); ++tile) {
    int parity = 0;
    for (int axis = 0; axis < D; ++axis) parity |= (tiles.key(tile)[axis] & 1) << axis;
    by_parity[parity].push_back(tile);
  }
  for (const auto& apart : by_parity) {
    parallel_for(apart.size(), [&](Index t) {
      const Piece piece = tiles.whole(apart[t]);
      for (Id i = piece.begin; i < piece.end; ++i) {
        if (!patches.holds(tiles, piece.box, i))
          throw std::domain_error("a source is off the lattice");
      }
      Buffer<Real> patch(patches.size(), 0);
      patches.splines.spread(tiles, piece, patch.data(), patches.strides);
      patches.for_each_row(tiles.key(piece.box), [&](Index from, Index to, Index length) {
        for (Index i = 0; i < length; ++i) nodes[to + i] += patch[from + i];
      });
    });
  }
}

template <class Real, int D>
class LatticeField final : public Field<Real> {
 public:
  LatticeField(const Lattice& lattice, const Real* nodes)
      : patches_(lattice), nodes_(nodes, nodes + patches_.node_count) {}

  void evaluate(Matrix<const Real> targets, Sums<Real> out) const override {
    const Boxes<Real, D> tiles({targets}, patches_.cells * patches_.spacing);
    tiles.write_sums(out, [&](Sums<Real> sorted) { gather(tiles, sorted); });
  }

  void evaluate_at_sources(Sums<Real>) const override {}

 private:
  void gather(const Boxes<Real, D>& tiles, Sums<Real> out) const {
    const auto pieces = tiles.pieces(piece_size);
    parallel_for(pieces.size(), [&](Index p) {
      const Piece piece = pieces[p];
      Buffer<Real> patch(patches_.size(), 0);
      patches_.for_each_row(tiles.key(piece.box), [&](Index to, Index from, Index length) {
        std::copy_n(&nodes_[from], length, &patch[to]);
      });
      patches_.splines.gather(tiles, piece, patch.data(), patches_.strides,
                              Real(-0.5 / patches_.spacing), out);
      for (Id i = piece.begin; i < piece.end; ++i) {
        if (!patches_.holds(tiles, piece.box, i))
          out.value[i] = std::numeric_limits<Real>::infinity();
      }
    });
  }

  Patches<Real, D> patches_;
  Buffer<Real> nodes_;
};

}  // namespace

template <class Real>
void spread(Sources<Real> sources, const Lattice& lattice, Real* nodes) {
  if (Index(lattice.shape.size()) != sources.points.cols) {
    throw std::invalid_argument("the lattice and the points differ in dimension");
  }
  with_dimension(sources.points.cols,
                 [&]<int D>() { spread_tiles<Real, D>(sources, lattice, nodes); });
}

template <class Real>
std::unique_ptr<Field<Real>> make_lattice_field(const Lattice& lattice, const Real* nodes) {
  return with_dimension(lattice.shape.size(), [&]<int D>() -> std::unique_ptr<Field<Real>> {
    return std::make_unique<LatticeField<Real, D>>(lattice, nodes);
  });
}

template void spread(Sources<float>, const Lattice&, float*);
template void spread(Sources<double>, const Lattice&, double*);
template std::unique_ptr<Field<float>> make_lattice_field(const Lattice&, const float*);
template std::unique_ptr<Field<double>> make_lattice_field(const Lattice&, const double*);

}  // namespace nembed
