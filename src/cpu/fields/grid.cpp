// The Gauss transform by interpolation: spread, convolve along each axis, gather. The grid exists
// only as tiles that hold points. Each tile of sources keeps a patch of charges; each tile of
// targets collects the patches within reach into a block and convolves that.
#include "fields/spline.hpp"

namespace nembed {
namespace {

// Crowded tiles are cut into pieces of this many points, so that a compact map still uses threads.
// Every piece of targets repeats its tile's convolution, which costs far more in 3-D.
template <int D>
constexpr Id piece_size = D == 3 ? 8192 : 2048;

// A tile with more nodes than this for each point keeps no patch and is spread whenever it is
// needed, which bounds the memory that scattered points take.
constexpr Index max_nodes_per_point = 256;

// Vectors that a convolution sums at once, to hide the latency of the additions.
constexpr int unrolled = 8;

// out[i] = sum of taps[k] in[i + k stride] for i < count. Both overrun by up to `unrolled` vectors.
template <class Real>
void convolve(const Real* in, Index stride, const std::vector<Real>& taps, Real* out, Index count) {
  for (Index i = 0; i < count; i += unrolled * lanes<Real>) {
    Vec<Real> sums[unrolled] = {};
    const Real* from = in + i;
    for (const Real tap : taps) {
      NEMBED_UNROLL
      for (int v = 0; v < unrolled; ++v) sums[v] += tap * load(from + v * lanes<Real>);
      from += stride;
    }
    NEMBED_UNROLL
    for (int v = 0; v < unrolled; ++v) store(out + i + v * lanes<Real>, sums[v]);
  }
}

template <class Real, int D>
class GridField final : public Field<Real> {
  using Tiles = Boxes<Real, D>;
  using Strides = std::array<Id, D>;
  static constexpr int cells = tile_cells<D>;
  static constexpr Index overrun = unrolled * lanes<Real> + 16;

 public:
  GridField(Sources<Real> sources, const GridOptions& options, const ChargeExchange<Real>& exchange)
      : splines_(options.order),
        spacing_(options.spacing),
        taps_(options.taps.begin(), options.taps.end()),
        radius_(Id(taps_.size() / 2)),
        patch_side_(cells + options.order - 1),
        block_side_(patch_side_ + 2 * radius_),
        patch_strides_(strides_of(patch_side_, patch_side_)),
        block_strides_(strides_of(Id(round_up(block_side_, lanes<Real>)), block_side_)),
        patch_size_(round_up(power(patch_side_, D) + 16, 16)),
        tiles_(sources, cells * spacing_) {
    spread_sources();
    if (exchange) adopt_foreign(exchange(own_charges()));
  }

  void evaluate(Matrix<const Real> targets, Sums<Real> out) const override {
    evaluate_tiles(Tiles({targets}, cells * spacing_), out);
  }

  void evaluate_at_sources(Sums<Real> out) const override { evaluate_tiles(tiles_, out); }

 private:
  static Strides strides_of(Id row, Id side) {
    Strides strides{1};
    for (int axis = 1; axis < D; ++axis) strides[axis] = axis == 1 ? row : strides[axis - 1] * side;
    return strides;
  }

  void spread_into(Piece piece, Real* patch) const {
    std::fill_n(patch, patch_size_, Real(0));
    splines_.spread(tiles_, piece, patch, patch_strides_);
  }

  void spread_sources() {
    auto pieces = tiles_.pieces(piece_size<D>);
    std::erase_if(pieces, [&](Piece piece) {
      return tiles_.population(piece.box) * max_nodes_per_point < patch_size_;
    });
    patches_.resize(pieces.size() * patch_size_);
    parallel_for(pieces.size(),
                 [&](Index p) { spread_into(pieces[p], &patches_[p * patch_size_]); });

    patch_of_tile_.assign(tiles_.count(), -1);
    std::vector<Id> crowded;
    for (Id p = 0; p < Id(pieces.size()); ++p) {
      Id& first = patch_of_tile_[pieces[p].box];
      if (first < 0) first = p;
      if (p == first + 1) crowded.push_back(pieces[p].box);
    }
    parallel_for(crowded.size(), [&](Index c) {
      Real* total = &patches_[patch_of_tile_[crowded[c]] * patch_size_];
      const Index count = chunk_count(tiles_.population(crowded[c]), piece_size<D>);
      for (Index p = 1; p < count; ++p) add_row(total + p * patch_size_, total, patch_size_);
    });
  }

  const Real* patch_of(Id tile, Real* spare_patch) const {
    if (patch_of_tile_[tile] >= 0) return &patches_[patch_of_tile_[tile] * patch_size_];
    spread_into(tiles_.whole(tile), spare_patch);
    return spare_patch;
  }

  Charges<Real> own_charges() const {
    Charges<Real> charges{Buffer<Id>(tiles_.count() * D),
                          Buffer<Real>(tiles_.count() * patch_size_)};
    parallel_for(tiles_.count(), [&](Index tile) {
      std::copy_n(tiles_.key(tile).begin(), D, &charges.tiles[tile * D]);
      Real* out = &charges.nodes[tile * patch_size_];
      if (const Real* patch = patch_of(tile, out); patch != out)
        std::copy_n(patch, patch_size_, out);
    });
    return charges;
  }

  void adopt_foreign(Charges<Real> charges) {
    const Index count = charges.tiles.size() / D;
    if (Index(charges.nodes.size()) != count * patch_size_) {
      throw std::invalid_argument("the charges are of another grid");
    }
    foreign_patches_ = std::move(charges.nodes);
    for (Id patch = 0; patch < count; ++patch) {
      Key<D> key;
      std::copy_n(&charges.tiles[patch * D], D, key.begin());
      const Id tile = foreign_tiles_.insert(key);
      if (tile == Id(patch_of_foreign_.size())) {
        patch_of_foreign_.push_back(&foreign_patches_[patch * patch_size_]);
      } else {
        add_row(&foreign_patches_[patch * patch_size_], patch_of_foreign_[tile], patch_size_);
      }
    }
  }

  NEMBED_INLINE static void add_row(const Real* __restrict from, Real* __restrict to, Index count) {
    for (Index i = 0; i < count; ++i) to[i] += from[i];
  }

  // Adds the charges within reach of the tile at `key` to `block`.
  void collect_charges(const Key<D>& key, Real* block, Real* spare_patch) const {
    const Id tiles_in_reach = (patch_side_ + radius_ - 1) / cells;
    Key<D> low, high;
    for (int axis = 0; axis < D; ++axis) {
      low[axis] = key[axis] - tiles_in_reach;
      high[axis] = key[axis] + tiles_in_reach;
    }
    const auto add_patch = [&](const Key<D>& other, const Real* patch) {
      Key<D> shift, first, last;  // the overlap, in the patch's nodes
      for (int axis = 0; axis < D; ++axis) {
        shift[axis] = (other[axis] - key[axis]) * cells + radius_;
        first[axis] = std::max(0, -shift[axis]);
        last[axis] = std::min(patch_side_, block_side_ - shift[axis]) - 1;
      }
      const Index row_length = last[0] - first[0] + 1;
      last[0] = first[0];
      for_each_key<D>(first, last, [&](const Key<D>& node) {
        Index from = 0, to = 0;
        for (int axis = 0; axis < D; ++axis) {
          from += node[axis] * patch_strides_[axis];
          to += (node[axis] + shift[axis]) * block_strides_[axis];
        }
        add_row(patch + from, block + to, row_length);
      });
    };
    for_each_key<D>(low, high, [&](const Key<D>& other) {
      if (const Id tile = tiles_.find(other); tile >= 0)
        add_patch(other, patch_of(tile, spare_patch));
      if (patch_of_foreign_.empty()) return;
      if (const Id tile = foreign_tiles_.find(other); tile >= 0)
        add_patch(other, patch_of_foreign_[tile]);
    });
  }

  // In place: a pass reads only at and after what it writes, and trims one axis to a patch's side.
  void convolve_block(Real* block, Real* spare_plane) const {
    const auto& strides = block_strides_;
    if constexpr (D == 3)
      convolve(block, strides[2], taps_, block, Index(patch_side_) * strides[2]);
    for (Id z = 0; z < (D == 3 ? patch_side_ : 1); ++z) {
      Real* plane = block + Index(z) * strides[D - 1];
      const Index count = D == 1 ? patch_side_ : patch_side_ * strides[std::min(1, D - 1)];
      if constexpr (D > 1) convolve(plane, strides[1], taps_, spare_plane, count);
      convolve(D > 1 ? spare_plane : plane, 1, taps_, spare_plane, count);
      std::copy_n(spare_plane, count, plane);
    }
  }

  void evaluate_tiles(const Tiles& targets, Sums<Real> out) const {
    targets.write_sums(out, [&](Sums<Real> sorted) { convolve_and_gather(targets, sorted); });
  }

  void convolve_and_gather(const Tiles& targets, Sums<Real> out) const {
    const auto pieces = targets.pieces(piece_size<D>);
    const Index block_size = Index(block_strides_[D - 1]) * block_side_ + overrun;
    const Index plane_size = Index(block_strides_[std::min(1, D - 1)] + 1) * block_side_ + overrun;
    parallel_chunks(pieces.size(), 1 + pieces.size() / 128, [&](Index begin, Index end) {
      Buffer<Real> block(block_size), spare_patch(patch_size_), spare_plane(plane_size, 0);
      for (Index p = begin; p < end; ++p) {
        if (p == begin || pieces[p].box != pieces[p - 1].box) {
          std::fill(block.begin(), block.end(), Real(0));
          collect_charges(targets.key(pieces[p].box), block.data(), spare_patch.data());
          convolve_block(block.data(), spare_plane.data());
        }
        splines_.gather(targets, pieces[p], block.data(), block_strides_, Real(-0.5 / spacing_),
                        out);
      }
    });
  }

  Splines<Real, D> splines_;
  double spacing_;
  std::vector<Real> taps_;
  Id radius_, patch_side_, block_side_;
  Strides patch_strides_, block_strides_;
  Index patch_size_;
  Tiles tiles_;
  Buffer<Real> patches_;
  std::vector<Id> patch_of_tile_;
  KeyTable<D> foreign_tiles_;
  Buffer<Real> foreign_patches_;
  std::vector<Real*> patch_of_foreign_;
};

}  // namespace

template <class Real>
std::unique_ptr<Field<Real>> make_grid_field(Sources<Real> sources, const GridOptions& options,
                                             const ChargeExchange<Real>& exchange) {
  if (!(options.spacing > 0) || options.taps.size() % 2 == 0) {
    throw std::invalid_argument("a grid needs a positive spacing and an odd number of taps");
  }
  return with_dimension(sources.points.cols, [&]<int D>() -> std::unique_ptr<Field<Real>> {
    return std::make_unique<GridField<Real, D>>(sources, options, exchange);
  });
}

template std::unique_ptr<Field<float>> make_grid_field(Sources<float>, const GridOptions&,
                                                       const ChargeExchange<float>&);
template std::unique_ptr<Field<double>> make_grid_field(Sources<double>, const GridOptions&,
                                                        const ChargeExchange<double>&);

}  // namespace nembed
