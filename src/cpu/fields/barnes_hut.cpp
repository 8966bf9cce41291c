// Barnes-Hut: a vector of nearby targets walks the tree together, without a stack. A cell opens
// when any of them is too near, so each gets at least the accuracy that theta asks for.
#include "fields/direct.hpp"
#include "fields/tree.hpp"
#include "simd/masks.hpp"

namespace nembed {
namespace {

template <class Real, int D, class K>
class BarnesHutField final : public Field<Real> {
  using V = Vec<Real>;
  using Body = typename Tree<Real, D>::Body;

  // A cell as the walk sees it.
  struct Stop {
    std::array<Real, D> centroid;
    Real weight;
    Real open_within, skip_beyond;  // squared distances from the centroid
    Id subtree, begin, end;
  };

 public:
  BarnesHutField(Sources<Real> sources, BarnesHutOptions options, K kernel) : kernel_(kernel) {
    Tree<Real, D> tree(sources);
    bodies_ = std::move(tree.bodies);
    stops_.reserve(tree.cells.size());
    for (const auto& cell : tree.cells) {
      const bool is_point = cell.side == 0 || cell.end - cell.begin == 1;
      const double open = is_point ? 0 : cell.side / options.theta;
      const double skip = options.reach + (is_point ? 0 : cell.side * std::sqrt(double(D)));
      stops_.push_back({cell.centroid, cell.weight, is_point ? -1 : square(open), square(skip),
                        cell.subtree, cell.begin, cell.end});
    }
  }

  void evaluate(Matrix<const Real> targets, Sums<Real> out) const override {
    walk_all(Tree<Real, D>({targets}).bodies, out);
  }

  void evaluate_at_sources(Sums<Real> out) const override { walk_all(bodies_, out); }

 private:
  static Real square(double x) {
    return x * x < std::numeric_limits<Real>::max() ? Real(x * x)
                                                    : std::numeric_limits<Real>::infinity();
  }

  void walk_all(const Buffer<Body>& targets, Sums<Real> out) const {
    parallel_chunks(targets.size(), 256, [&](Index begin, Index end) {
      for (Index first = begin; first < end; first += lanes<Real>) {
        const int count = int(std::min<Index>(lanes<Real>, end - first));
        V at[D];
        for (int axis = 0; axis < D; ++axis) {
          at[axis] =
              generate<V>([&](int i) { return targets[first + std::min(i, count - 1)].at[axis]; });
        }
        const auto sums = walk(at);
        for (int i = 0; i < count; ++i) {
          const Index n = targets[first + i].id;
          out.value[n] = sums.value[i];
          for (int axis = 0; axis < D; ++axis) out.force[n * D + axis] = sums.force[axis][i];
        }
      }
    });
  }

  PairSums<Real, D> walk(const V (&at)[D]) const {
    PairSums<Real, D> sums;
    V difference[D];
    const auto measure = [&](const std::array<Real, D>& source) {
      for (int axis = 0; axis < D; ++axis) difference[axis] = at[axis] - source[axis];
      return sums.squared_length(difference);
    };
    for (const Stop *stop = stops_.data(), *last = stop + stops_.size(); stop < last;) {
      const V squared = measure(stop->centroid);
      if (!any_lane(squared <= stop->skip_beyond)) {
        stop += stop->subtree;
      } else if (!any_lane(squared <= stop->open_within)) {
        sums.add(kernel_, difference, squared, stop->weight);
        stop += stop->subtree;
      } else {
        for (Id m = stop->begin; stop->subtree == 1 && m < stop->end; ++m) {
          sums.add(kernel_, difference, measure(bodies_[m].at), bodies_[m].weight);
        }
        ++stop;
      }
    }
    return sums;
  }

  K kernel_;
  Buffer<Body> bodies_;
  std::vector<Stop> stops_;
};

}  // namespace

template <class Real>
std::unique_ptr<Field<Real>> make_barnes_hut_field(Sources<Real> sources,
                                                   BarnesHutOptions options) {
  if (!(options.theta >= 0)) throw std::invalid_argument("theta must not be negative");
  return with_dimension(sources.points.cols, [&]<int D>() {
    return with_kernel(options.kernel, [&]<class K>(K chosen) -> std::unique_ptr<Field<Real>> {
      return std::make_unique<BarnesHutField<Real, D, K>>(sources, options, chosen);
    });
  });
}

template std::unique_ptr<Field<float>> make_barnes_hut_field(Sources<float>, BarnesHutOptions);
template std::unique_ptr<Field<double>> make_barnes_hut_field(Sources<double>, BarnesHutOptions);

void spatial_order(Matrix<const float> points, Id* order) {
  with_dimension(points.cols, [&]<int D>() {
    const Tree<float, D> tree({points});
    for (const auto& body : tree.bodies) *order++ = body.id;
  });
}

}  // namespace nembed
