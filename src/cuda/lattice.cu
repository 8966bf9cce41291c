// Sums on a dense lattice: spread, convolve along each axis, gather. A point touches WIDTH entries
// along an axis, with weights that are polynomials of its place in its cell. For the grid those are
// B-splines, and the next cell's entries begin STEP = 1 later. For the Fast Gauss Transform they
// are powers, the entries are a box's coefficients, and STEP = WIDTH.
#include "common.cuh"

using Real = REAL;

constexpr int entries = DIM == 1 ? WIDTH : DIM == 2 ? WIDTH * WIDTH : WIDTH * WIDTH * WIDTH;

// As Python packs it. The points' first axis is the innermost.
struct Frame {
  double cells_per_unit, centre;  // the polynomials take the place in the cell less `centre`
  double first_cell[DIM], length[DIM];
  double polynomials[WIDTH][WIDTH];  // by power, then by entry
};

struct Stencil {
  bool is_inside = true;
  Index corner = 0, strides[DIM];
  Real weights[DIM][WIDTH], slopes[DIM][WIDTH];

  DEVICE Stencil(const Real* point, const double* packed) {
    const Frame& frame = *reinterpret_cast<const Frame*>(packed);
    Index stride = 1;
    for (int a = 0; a < DIM; ++a) {
      const double scaled = point[a] * frame.cells_per_unit, cell = floor(scaled);
      const double first = (cell - frame.first_cell[a]) * STEP;
      is_inside = is_inside && first >= 0 && first + WIDTH <= frame.length[a];
      corner += is_inside ? Index(first) * stride : 0;
      strides[a] = stride;
      stride *= Index(frame.length[a]);
      const Real place = Real(scaled - cell - frame.centre);
      for (int j = 0; j < WIDTH; ++j) {
        Real weight = 0, slope = 0;
        for (int power = WIDTH - 1; power >= 0; --power) {
          slope = slope * place + weight;
          weight = weight * place + Real(frame.polynomials[power][j]);
        }
        weights[a][j] = weight;
        slopes[a][j] = slope * Real(frame.cells_per_unit);
      }
    }
  }

  DEVICE Index place_of(int entry) const {
    Index place = corner;
    for (int a = 0; a < DIM; ++a, entry /= WIDTH) place += entry % WIDTH * strides[a];
    return place;
  }

  // Or its derivative along an axis.
  DEVICE Real weight_of(int entry, int derived = -1) const {
    Real product = 1;
    for (int a = 0; a < DIM; ++a, entry /= WIDTH) {
      product *= a == derived ? slopes[a][entry % WIDTH] : weights[a][entry % WIDTH];
    }
    return product;
  }
};

// Adds integers, in units of 1 / `scale`, whose sum does not depend on their order.
KERNEL spread(const Real* points, const Real* weights, Index size, const double* frame,
              const double* scale, Index* charges) {
  const Index n = thread_number();
  if (n >= size) return;
  const Stencil stencil(points + n * DIM, frame);
  const double charge = *scale * (weights ? weights[n] : 1);
  if (!stencil.is_inside || charge == 0) return;
  for (int entry = 0; entry < entries; ++entry) {
    const Index units = Index(charge * stencil.weight_of(entry));
    atomicAdd(reinterpret_cast<Key*>(charges + stencil.place_of(entry)), Key(units));
  }
}

// Along the axis whose entries are `stride` apart. taps[o][i][j] takes entry j of the cell
// o - `radius` further on to entry i.
KERNEL convolve(const Real* in, Index size, Index stride, Index length, const Real* taps,
                Index radius, Real* out) {
  const Index place = thread_number();
  if (place >= size) return;
  const Index along = place / stride % length, cell = along / STEP;
  const Real* line = in + (place - along * stride);
  const Index last = lesser(cell + radius, length / STEP - 1);
  Real sum = 0;
  for (Index other = greater<Index>(cell - radius, 0); other <= last; ++other) {
    const Real* row = taps + ((other - cell + radius) * STEP + along % STEP) * STEP;
    for (int j = 0; j < STEP; ++j) sum += row[j] * line[(other * STEP + j) * stride];
  }
  out[place] = sum;
}

KERNEL gather(const Real* nodes, const double* frame, double value_outside, const Real* targets,
              Index size, Real* values, Real* forces) {
  const Index n = thread_number();
  if (n >= size) return;
  const Stencil stencil(targets + n * DIM, frame);
  Real value = stencil.is_inside ? 0 : Real(value_outside), force[DIM] = {};
  if (stencil.is_inside) {
    for (int entry = 0; entry < entries; ++entry) {
      const Real node = nodes[stencil.place_of(entry)];
      value += node * stencil.weight_of(entry);
      for (int a = 0; a < DIM; ++a) force[a] -= node * stencil.weight_of(entry, a) / 2;
    }
  }
  values[n] = value;
  for (int a = 0; a < DIM; ++a) forces[n * DIM + a] = force[a];
}
