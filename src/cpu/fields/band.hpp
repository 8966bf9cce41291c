// A banded matrix, applied along one axis of a small array of nodes.
#pragma once

#include "simd/vector.hpp"

namespace nembed {

template <class Real>
class Band {
  using V = Vec<Real>;
  static constexpr int W = lanes<Real>;
  // Sums that are made at once, to hide the latency of the additions.
  static constexpr int together = 5;

 public:
  template <class T>
  struct Rows {
    T* first;
    Index stride;
  };

  Band() = default;

  template <class Entry>
  Band(Id outputs, Id inputs, const Entry& entry)
      : outputs(outputs), inputs(inputs), single_(*this, 1, entry), vectors_(*this, W, entry) {}

  // Mixes whole rows of `length` nodes, a multiple of the lanes.
  template <bool Adds>
  void across_rows(Rows<const Real> in, Index length, Rows<Real> out) const {
    in_groups(length / W, [&]<int Count>(Index v) {
      for (Id j = 0; j < outputs; ++j) {
        const Real* from = in.first + single_.firsts[j] * in.stride + v * W;
        const Real* factors = &single_.factors[j * single_.terms];
        V sums[Count] = {};
        for (Id k = 0; k < single_.terms; ++k, from += in.stride) {
          NEMBED_UNROLL
          for (int c = 0; c < Count; ++c) sums[c] += factors[k] * load(from + c * W);
        }
        put<Adds>(sums, out.first + j * out.stride + v * W, W);
      }
    });
  }

  // Mixes the nodes within each row. Results are padded with zeros to whole vectors.
  template <bool Adds>
  void along_rows(Rows<const Real> in, Id count, Rows<Real> out) const {
    in_groups(count, [&]<int Count>(Index row) {
      for (Id v = 0; v * W < outputs; ++v) {
        const Real* from = in.first + row * in.stride + vectors_.firsts[v];
        const Real* factors = &vectors_.factors[v * vectors_.terms * W];
        V sums[Count] = {};
        for (Id k = 0; k < vectors_.terms; ++k) {
          NEMBED_UNROLL
          for (int c = 0; c < Count; ++c)
            sums[c] += from[c * in.stride + k] * load(factors + k * W);
        }
        put<Adds>(sums, out.first + row * out.stride + v * W, out.stride);
      }
    });
  }

  Id outputs = 0, inputs = 0;

 private:
  // For each `width` outputs, a run of `terms` inputs that holds all their entries.
  struct Runs {
    Id terms = 0;
    std::vector<Id> firsts;
    std::vector<Real> factors;  // by run, then input, then output

    Runs() = default;

    template <class Entry>
    Runs(const Band& band, Id width, const Entry& entry)
        : firsts(chunk_count(band.outputs, width), band.inputs) {
      for (Id k = 0; k < band.inputs; ++k) {
        for (Id j = 0; j < band.outputs; ++j) {
          if (entry(j, k) == 0) continue;
          firsts[j / width] = std::min(firsts[j / width], k);
          terms = std::max(terms, k + 1 - firsts[j / width]);
        }
      }
      for (Id& first : firsts) first = std::min(first, band.inputs - terms);
      factors.resize(firsts.size() * terms * width);
      for (Id j = 0; j < band.outputs; ++j) {
        for (Id k = 0; k < terms; ++k)
          factors[(j / width * terms + k) * width + j % width] = entry(j, firsts[j / width] + k);
      }
    }
  };

  // Calls body<Count>(first) for groups that cover 0 ... count - 1.
  template <int Count = together, class Body>
  NEMBED_INLINE static void in_groups(Index count, const Body& body, Index first = 0) {
    for (; first + Count <= count; first += Count) body.template operator()<Count>(first);
    if constexpr (Count > 1) in_groups<Count - 1>(count, body, first);
  }

  template <bool Adds, int Count>
  NEMBED_INLINE static void put(const V (&sums)[Count], Real* out, Index stride) {
    NEMBED_UNROLL
    for (int c = 0; c < Count; ++c, out += stride) store(out, Adds ? load(out) + sums[c] : sums[c]);
  }

  Runs single_, vectors_;
};

}  // namespace nembed
