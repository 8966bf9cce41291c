// A binary tree, quadtree or octree, flat and in Morton order: a cell is followed by its subtree.
#pragma once

#include <cmath>

#include "fields/bounds.hpp"
#include "nembed/field.hpp"

namespace nembed {

template <class Real, int D>
class Tree {
 public:
  using Point = std::array<Real, D>;

  struct Body {
    Point at;
    Real weight;
    Id id;
  };

  struct Cell {
    Point centroid;  // weighted by |q|, so that it stays inside the cell whatever the signs
    Real weight;
    Real side;      // 0 when the cell's points coincide
    Real mass;      // the sum of |q|
    Id subtree;     // cells in the subtree, this one included: 1 for a leaf
    Id begin, end;  // its bodies
  };

  Buffer<Body> bodies;
  std::vector<Cell> cells;

  explicit Tree(Sources<Real> sources) : bodies(sources.points.rows) {
    if (bodies.empty()) return;
    const Cube root = cube_around(bounds_of<Real, D>(sources.points));
    parallel_chunks(sources.points.rows, 4096, [&](Index begin, Index end) {
      for (Index n = begin; n < end; ++n) {
        std::copy_n(sources.points[n], D, bodies[n].at.begin());
        bodies[n].weight = sources.weights ? sources.weights[n] : 1;
        bodies[n].id = Id(n);
      }
    });
    Buffer<Body> spare(bodies.size());
    build({root, 0, Id(bodies.size()), bodies.data(), spare.data()}, cells);
  }

 private:
  // Fuller leaves make the tree cheaper to build and to walk, and add direct pairs.
  static constexpr Id leaf_size = 12;
  static constexpr Id min_bodies_for_threads = 4096;
  static constexpr int children = 1 << D;

  struct Cube {
    Point centre;
    Real side;
  };

  // LevelData move between two arrays, one level at a time.
  struct Branch {
    Cube cube;
    Id begin, end;
    Body *from, *to;
  };

  static Cube cube_around(const Bounds<Real, D>& bounds) {
    Cube cube{{}, 0};
    for (int axis = 0; axis < D; ++axis) {
      // Below the upper bound even when the bounds are adjacent numbers, so a split always splits.
      const Real middle = bounds.low[axis] / 2 + bounds.high[axis] / 2;
      cube.centre[axis] =
          middle < bounds.high[axis] ? std::max(middle, bounds.low[axis]) : bounds.low[axis];
      cube.side = std::max(cube.side, bounds.high[axis] - bounds.low[axis]);
    }
    return cube;
  }

  static int child_of(const Point& at, const Point& centre) {
    int child = 0;
    for (int axis = 0; axis < D; ++axis) child |= int(at[axis] > centre[axis]) << axis;
    return child;
  }

  // Returns the branches below `branch`; none if it is a leaf. Where all bodies fall in one child,
  // the cube shrinks to fit them, so that a far outlier costs one level and not a hundred.
  static int split(Branch& branch, std::array<Branch, children>& below) {
    const Id size = branch.end - branch.begin;
    if (size <= leaf_size || branch.cube.side == 0) return 0;
    const Point centre = branch.cube.centre;
    std::array<Id, children> counts{}, cursors;
    for (Id i = branch.begin; i < branch.end; ++i) ++counts[child_of(branch.from[i].at, centre)];
    if (counts[child_of(branch.from[branch.begin].at, centre)] == size) {
      Bounds<Real, D> bounds;
      for (Id i = branch.begin; i < branch.end; ++i) {
        const Point& at = branch.from[i].at;
        for (int axis = 0; axis < D; ++axis) bounds.include(axis, at[axis], at[axis]);
      }
      branch.cube = cube_around(bounds);
      return split(branch, below);
    }
    int count = 0;
    for (Id child = 0, begin = branch.begin; child < children; begin += counts[child++]) {
      cursors[child] = begin;
      if (counts[child] == 0) continue;
      Cube cube{centre, branch.cube.side / 2};
      for (int axis = 0; axis < D; ++axis)
        cube.centre[axis] += cube.side * (child >> axis & 1 ? 0.5f : -0.5f);
      below[count++] = {cube, begin, begin + counts[child], branch.to, branch.from};
    }
    for (Id i = branch.begin; i < branch.end; ++i) {
      branch.to[cursors[child_of(branch.from[i].at, centre)]++] = branch.from[i];
    }
    return count;
  }

  void build(Branch branch, std::vector<Cell>& out) {
    std::array<Branch, children> below;
    const int count = split(branch, below);
    const std::size_t self = out.size();
    out.emplace_back();
    if (count > 0 && branch.end - branch.begin >= min_bodies_for_threads) {
      std::array<std::vector<Cell>, children> subtrees;
      parallel_for(count, [&](Index child) { build(below[child], subtrees[child]); });
      for (const auto& subtree : subtrees) out.insert(out.end(), subtree.begin(), subtree.end());
    } else {
      for (int child = 0; child < count; ++child) build(below[child], out);
    }

    const Point origin = branch.cube.centre;
    double weight = 0, mass = 0, moment[D] = {};
    const auto include = [&](const Point& at, Real part_weight, Real part_mass) {
      weight += part_weight;
      mass += part_mass;
      for (int axis = 0; axis < D; ++axis)
        moment[axis] += double(part_mass) * (at[axis] - origin[axis]);
    };
    for (std::size_t c = self + 1; c < out.size(); c += out[c].subtree) {
      include(out[c].centroid, out[c].weight, out[c].mass);
    }
    for (Id i = branch.begin; count == 0 && i < branch.end; ++i) {
      const Body body = bodies[i] = branch.from[i];
      include(body.at, body.weight, std::abs(body.weight));
    }
    out[self] = {origin,       Real(weight), branch.cube.side, Real(mass), Id(out.size() - self),
                 branch.begin, branch.end};
    for (int axis = 0; mass > 0 && axis < D; ++axis)
      out[self].centroid[axis] += Real(moment[axis] / mass);
  }
};

}  // namespace nembed
