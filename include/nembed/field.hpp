// Sums of a kernel K(d^2) over weighted sources. Real is float or double.
#pragma once

#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "nembed/matrix.hpp"

namespace nembed {

enum class Kernel {
  gaussian,       // exp(-d^2)
  cauchy,         // 1 / (1 + d^2)
  cauchy_moment,  // the same, but the force is sum of q_m K (x - x_m), as it is for the Gaussian
};

// UMAP's repulsion log(1 + 1 / (a d^(2b))). Below the distance `core` it goes on as a straight
// line, which clips the force.
struct UmapKernel {
  double a, b, core;
};

using AnyKernel = std::variant<Kernel, UmapKernel>;

// Where an evaluation writes, for each target x.
template <class Real>
struct Sums {
  Real* value;  // S(x) = sum of q_m K
  Real* force;  // the gradient of S over -2, a row for each target
};

template <class Real>
struct Sources {
  Matrix<const Real> points;
  const Real* weights = nullptr;  // null stands for all ones
};

// A field copies what it needs from its sources, never changes, and may be shared between threads.
template <class Real>
class Field {
 public:
  virtual ~Field() = default;
  virtual void evaluate(Matrix<const Real> targets, Sums<Real> out) const = 0;
  virtual void evaluate_at_sources(Sums<Real> out) const = 0;
};

struct BarnesHutOptions {
  double theta;  // a cell stands for its points when side / distance to centroid < theta
  double reach;  // cells farther than this are skipped
  Kernel kernel = Kernel::gaussian;
};

struct FgtOptions {
  int terms;               // p: Hermite terms along each axis
  double box_ratio = 0.5;  // r: boxes have the side r * sqrt(2)
  int min_points = 5;      // M0: the sources of an emptier box are summed directly
  int reach = 4;           // K: boxes interact up to this many boxes apart
};

// Each Gaussian of a ladder is this many times as wide as the one before.
constexpr int rung_ratio = 3;

struct GridOptions {
  int order;                     // of the B-splines: 4 (cubic), 6, 8 or 12
  double spacing;                // between nodes
  std::vector<double> taps;      // the kernel between nodes along one axis; an odd number, centred
  std::vector<double> rungs{1};  // K is the sum of rungs[k] exp(-d^2 / 9^k)
};

// A grid's charges: the coordinates of each tile, and as many nodes for each.
template <class Real>
struct Charges {
  Buffer<Id> tiles;
  Buffer<Real> nodes;
};

// Gets the charges of a grid's own sources, and returns those of sources in other processes.
template <class Real>
using ChargeExchange = std::function<Charges<Real>(Charges<Real>)>;

// All pairs, in any dimension.
template <class Real>
std::unique_ptr<Field<Real>> make_exact_field(Sources<Real> sources,
                                              AnyKernel kernel = Kernel::gaussian);

// Point n meets the points n + shift and n - shift, counted round the ends, with this weight.
struct Shift {
  Index shift;
  double weight;
};

// The sums over each point itself and those partners, in any dimension, at `count` of the sources
// from `first` on. Every pair is met from both ends, so the forces are the gradient of the sums.
void sampled_sums(Sources<float> sources, AnyKernel kernel, std::span<const Shift> shifts,
                  Index first, Index count, Sums<float> out);

// The next three take 1, 2 or 3 dimensions. They throw std::domain_error for points that are not
// finite; the last two, which are for the Gaussian, also for points more than 2^30 boxes from the
// origin.
template <class Real>
std::unique_ptr<Field<Real>> make_barnes_hut_field(Sources<Real> sources, BarnesHutOptions options);

template <class Real>
std::unique_ptr<Field<Real>> make_fgt_field(Sources<Real> sources, FgtOptions options);

template <class Real>
std::unique_ptr<Field<Real>> make_grid_field(Sources<Real> sources, const GridOptions& options,
                                             const ChargeExchange<Real>& exchange = {});

// The Gaussian sums among `points` with a weight for each pair: weights[n][m] takes the place of
// q_m.
void pair_weighted_sums(Matrix<const float> points, Matrix<const float> weights, Sums<float> out);

// Metric scaling: moves the points, by steps of majorisation, so that the distance from point
// landmarks[l] to point n comes near distances[l][n].
void scale_to_landmarks(Matrix<const float> distances, const Id* landmarks, int steps,
                        Matrix<float> points);

// The points' numbers in Morton order: neighbours in space become neighbours in memory.
void spatial_order(Matrix<const float> points, Id* order);

}  // namespace nembed
