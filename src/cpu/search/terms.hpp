// What one feature adds to a distance. Each is written once, for numbers and for vectors of them.
#pragma once

#include <cmath>
#include <stdexcept>

#include "nembed/distances.hpp"
#include "simd/vector.hpp"

namespace nembed {

template <class T>
NEMBED_INLINE T magnitude(T value) {
  return lane_max(value, -value);
}

template <class T, class Function>
NEMBED_INLINE T each_lane(T value, const Function& function) {
  if constexpr (std::is_arithmetic_v<T>) {
    return function(value);
  } else {
    return generate<T>([&](int lane) { return function(value[lane]); });
  }
}

// Only ratios use `below`.
template <class T>
struct Tally {
  T above{}, below{};
};

struct Sum {
  static constexpr bool is_sum = true;
  template <class T>
  static T total(Tally<T> tally) {
    return tally.above;
  }
};

struct Ratio {
  static constexpr bool is_sum = true;
  // Equal rows of zeros are at 0, and a row is very far from its own negative.
  template <class T>
  static T total(Tally<T> tally) {
    return tally.below > 0 ? tally.above / tally.below : tally.above > 0 ? T{} + 0x1p60f : T{};
  }
};

struct Squares : Sum {
  template <class T>
  NEMBED_INLINE void add(T a, T b, Tally<T>& tally) const {
    tally.above += (a - b) * (a - b);
  }
};

struct Manhattan : Sum {
  template <class T>
  NEMBED_INLINE void add(T a, T b, Tally<T>& tally) const {
    tally.above += magnitude(a - b);
  }
};

struct Chebyshev : Sum {
  static constexpr bool is_sum = false;
  template <class T>
  NEMBED_INLINE void add(T a, T b, Tally<T>& tally) const {
    tally.above = lane_max(tally.above, magnitude(a - b));
  }
};

// Whole and half powers need no call to pow, which is tens of times as slow.
struct Powers : Sum {
  explicit Powers(double p) : whole(int(p)), rest(p - whole) {}

  template <class T>
  NEMBED_INLINE void add(T a, T b, Tally<T>& tally) const {
    const T size = magnitude(a - b);
    T power = T{} + 1;
    if (rest == 0.5) {
      power = each_lane(size, [](auto x) { return std::sqrt(x); });
    } else if (rest > 0) {
      power = each_lane(size, [&](auto x) { return x > 0 ? std::pow(x, decltype(x)(rest)) : 0; });
    }
    for (int i = 0; i < whole; ++i) power *= size;
    tally.above += power;
  }

  int whole;
  double rest;
};

struct Canberra : Sum {
  template <class T>
  NEMBED_INLINE void add(T a, T b, Tally<T>& tally) const {
    const T both = magnitude(a) + magnitude(b);
    tally.above += magnitude(a - b) / (both > 0 ? both : T{} + 1);
  }
};

struct BrayCurtis : Ratio {
  template <class T>
  NEMBED_INLINE void add(T a, T b, Tally<T>& tally) const {
    tally.above += magnitude(a - b);
    tally.below += magnitude(a + b);
  }
};

struct Mismatches : Sum {
  template <class T>
  NEMBED_INLINE void add(T a, T b, Tally<T>& tally) const {
    tally.above += a != b ? T{} + 1 : T{};
  }
};

struct Jaccard : Ratio {
  template <class T>
  NEMBED_INLINE void add(T a, T b, Tally<T>& tally) const {
    tally.above += magnitude(a - b);
    tally.below += lane_max(a, b);
  }
};

template <class Work>
void with_term(Measure measure, const Work& work) {
  switch (measure.kind) {
    case Measure::squares:
      return work(Squares{});
    case Measure::manhattan:
      return work(Manhattan{});
    case Measure::chebyshev:
      return work(Chebyshev{});
    case Measure::powers:
      return work(Powers(measure.p));
    case Measure::canberra:
      return work(Canberra{});
    case Measure::bray_curtis:
      return work(BrayCurtis{});
    case Measure::mismatches:
      return work(Mismatches{});
    case Measure::jaccard:
      return work(Jaccard{});
  }
  throw std::invalid_argument("unknown measure");
}

}  // namespace nembed
