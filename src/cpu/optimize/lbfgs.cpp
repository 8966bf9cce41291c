#include "nembed/lbfgs.hpp"

#include "optimize/strips.hpp"

namespace nembed {
namespace {

// Has add_strip(first row, first entry, entries, sums) go through strips of whole rows.
template <class AddStrip>
std::vector<double> over_rows(Matrix<const float> points, Index count, const AddStrip& add_strip) {
  std::vector<double> totals(count);
  const Index rows = std::max<Index>(strips::strip / points.cols / 64 * 64, 1);
  strips::reduce(points.rows, rows, count, totals.data(),
                 [&](Index begin, Index end, double* sums) {
                   add_strip(begin, begin * points.cols, (end - begin) * points.cols, sums);
                 });
  return totals;
}

double row_times(const double* row, const std::vector<double>& vector, Index count) {
  double total = 0;
  for (Index j = 0; j < count; ++j) total += row[j] * vector[j];
  return total;
}

}  // namespace

double lbfgs_learn(LbfgsMemory memory, Index slot, Visit before, Visit after, float* step,
                   float* change) {
  const Index held = memory.steps.size(), dimension = after.points.cols;
  const auto products =
      over_rows(after.points, held + 1, [&](Index row, Index first, Index count, double* sums) {
        const Index end = first + count;
        for (Index i = first; i < end; ++i) change[i] = after.gradient[i] - before.gradient[i];
        // The step's place is free for a moment.
        strips::divide({change + first, count / dimension, dimension}, after.stiffness + row,
                       step + first);
        sums[held] += strips::dot(step + first, change + first, count);
        for (Index i = first; i < end; ++i) step[i] = after.points.data[i] - before.points.data[i];
        for (const float* each : memory.steps)
          *sums++ += strips::dot(each + first, change + first, count);
      });
  const double curvature = memory.curvatures[slot] = products[slot], size = products[held];
  const double pivot = curvature > 0 ? -1 / curvature : 0;
  std::fill_n(memory.inverse[slot], held, 0.0);
  for (Index i = 0; i < held; ++i) {
    memory.inverse[i][slot] =
        pivot * (i == slot ? 1 : row_times(memory.inverse[i], products, held));
  }
  return curvature > 0 && size > 0 ? curvature / size : memory.scale;
}

void lbfgs_propose(LbfgsMemory memory, Vectors changes, Visit at, float* direction) {
  const Index held = memory.steps.size(), dimension = at.points.cols;
  const Index size = at.points.rows * dimension;
  std::vector<double> slopes(held), first_loop(held), second_loop(held + 1);
  dot_products(memory.steps, {&at.gradient, 1}, size, slopes.data());
  for (Index i = 0; i < held; ++i) first_loop[i] = row_times(memory.inverse[i], slopes, held);

  std::vector<const float*> terms{at.gradient};
  std::vector<float> factors{1};
  terms.insert(terms.end(), changes.begin(), changes.end());
  factors.insert(factors.end(), first_loop.begin(), first_loop.end());
  const auto overlaps =
      over_rows(at.points, held, [&](Index row, Index first, Index count, double* sums) {
        strips::combine(terms, factors.data(), first, first + count, direction);
        strips::divide({direction + first, count / dimension, dimension}, at.stiffness + row,
                       direction + first);
        for (const float* each : changes)
          *sums++ += strips::dot(each + first, direction + first, count);
      });

  second_loop[0] = -memory.scale;
  for (Index i = 0; i < held; ++i) {
    const double pull = memory.curvatures[i] * first_loop[i] + memory.scale * overlaps[i];
    for (Index j = 0; j < held; ++j) second_loop[j + 1] -= pull * memory.inverse[i][j];
  }
  terms[0] = direction;
  std::copy(memory.steps.begin(), memory.steps.end(), terms.begin() + 1);
  combine(terms, second_loop.data(), size, direction);
}

}  // namespace nembed
