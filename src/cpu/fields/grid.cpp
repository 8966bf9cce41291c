// The Gauss transform by interpolation: spread, convolve along each axis, gather. The grid exists
// only as tiles that hold points.
#include <optional>

#include "fields/wide_rungs.hpp"

namespace nembed {
namespace {

// Crowded tiles are cut into pieces of this many points, so that a compact map still uses threads.
// Every piece of targets repeats its tile's convolution, which costs far more in 3-D.
template <int D>
constexpr Id piece_size = D == 3 ? 8192 : 2048;

// A tile with more nodes than this for each point keeps no patch and is spread whenever it is
// needed, which bounds the memory that scattered points take.
constexpr Index max_nodes_per_point = 256;

template <class Real, int D>
class GridField final : public Field<Real> {
  using Tiles = Boxes<Real, D>;
  static constexpr int cells = tile_cells<D>;

 public:
  GridField(Sources<Real> sources, const GridOptions& options, const ChargeExchange<Real>& exchange)
      : splines_(options.order),
        spacing_(options.spacing),
        weight_(Real(options.rungs[0])),
        convolution_(options.order, options.taps),
        patch_size_(convolution_.patch_size),
        tiles_(sources, cells * spacing_),
        foreign_(patch_size_) {
    spread_sources();
    if (exchange) adopt_foreign(exchange(own_charges()));
    if (options.rungs.size() == 1) return;
    auto keys = tiles_.keys();
    keys.insert(keys.end(), foreign_.keys().begin(), foreign_.keys().end());
    wide_.emplace(
        convolution_, options, keys,
        [&](const Key<D>& key, const auto& add, Real* spare) { patches_at(key, add, spare); });
  }

  void evaluate(Matrix<const Real> targets, Sums<Real> out) const override {
    evaluate_tiles(Tiles({targets}, cells * spacing_), out);
  }

  void evaluate_at_sources(Sums<Real> out) const override { evaluate_tiles(tiles_, out); }

 private:
  void spread_into(Piece piece, Real* patch) const {
    std::fill_n(patch, patch_size_, Real(0));
    splines_.spread(tiles_, piece, patch, convolution_.patch_strides);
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
    std::vector<Id> tiles(count);
    for (Id patch = 0; patch < count; ++patch) {
      Key<D> key;
      std::copy_n(&charges.tiles[patch * D], D, key.begin());
      tiles[patch] = foreign_.add(key);
    }
    foreign_.allocate();
    // A tile's first patch has the highest number so far.
    for (Id patch = 0, filled = 0; patch < count; ++patch) {
      const Real* nodes = &charges.nodes[patch * patch_size_];
      if (tiles[patch] == filled) {
        std::copy_n(nodes, patch_size_, foreign_.patch(filled++));
      } else {
        add_row(nodes, foreign_.patch(tiles[patch]), patch_size_);
      }
    }
  }

  template <class Add>
  void patches_at(const Key<D>& key, const Add& add, Real* spare_patch) const {
    if (const Id tile = tiles_.find(key); tile >= 0) add(patch_of(tile, spare_patch));
    add(foreign_.find(key));
  }

  void evaluate_tiles(const Tiles& targets, Sums<Real> out) const {
    targets.write_sums(out, [&](Sums<Real> sorted) { convolve_and_gather(targets, sorted); });
  }

  void convolve_and_gather(const Tiles& targets, Sums<Real> out) const {
    const auto pieces = targets.pieces(piece_size<D>);
    const auto wide = wide_ ? wide_->potentials(targets.keys()) : PatchTable<Real, D>(0);
    parallel_chunks(pieces.size(), 1 + pieces.size() / 128, [&](Index begin, Index end) {
      Buffer<Real> block(convolution_.block_size), spare_plane(convolution_.plane_size, 0),
          spare(std::max(patch_size_, wide_ ? wide_->scratch_size() : 0));
      const auto sources_at = [&](const Key<D>& key, const auto& add) {
        patches_at(key, add, spare.data());
      };
      for (Index p = begin; p < end; ++p) {
        if (p == begin || pieces[p].box != pieces[p - 1].box) {
          const Key<D>& key = targets.key(pieces[p].box);
          convolution_.potential(key, sources_at, weight_, block.data(), spare_plane.data());
          if (wide_) wide_->add_potential(wide, key, block.data(), spare.data());
        }
        splines_.gather(targets, pieces[p], block.data(), convolution_.block_strides,
                        Real(-0.5 / spacing_), out);
      }
    });
  }

  Splines<Real, D> splines_;
  double spacing_;
  Real weight_;
  Convolution<Real, D> convolution_;
  Index patch_size_;
  Tiles tiles_;
  Buffer<Real> patches_;
  std::vector<Id> patch_of_tile_;
  PatchTable<Real, D> foreign_;
  std::optional<WideRungs<Real, D>> wide_;
};

}  // namespace

template <class Real>
std::unique_ptr<Field<Real>> make_grid_field(Sources<Real> sources, const GridOptions& options,
                                             const ChargeExchange<Real>& exchange) {
  if (!(options.spacing > 0) || options.taps.size() % 2 == 0) {
    throw std::invalid_argument("a grid needs a positive spacing and an odd number of taps");
  }
  if (options.rungs.empty()) throw std::invalid_argument("a ladder needs a rung");
  return with_dimension(sources.points.cols, [&]<int D>() -> std::unique_ptr<Field<Real>> {
    return std::make_unique<GridField<Real, D>>(sources, options, exchange);
  });
}

template std::unique_ptr<Field<float>> make_grid_field(Sources<float>, const GridOptions&,
                                                       const ChargeExchange<float>&);
template std::unique_ptr<Field<double>> make_grid_field(Sources<double>, const GridOptions&,
                                                        const ChargeExchange<double>&);

}  // namespace nembed
