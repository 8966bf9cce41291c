// Each step sends a point to the mean of where the landmarks, one by one, would have it: in its
// present direction from that landmark, at the wanted distance.
#include "nembed/field.hpp"
#include "runtime/dimension.hpp"
#include "simd/power.hpp"

namespace nembed {
namespace {

using Floats = Vec<float>;
constexpr int width = lanes<float>;

// `wanted` has a vector for each landmark, and `at` one for each axis.
template <int D>
void move(const float* wanted, Matrix<const float> landmarks, float* at) {
  const Index dimension = D ? D : landmarks.cols;
  std::conditional_t<D == 0, Buffer<float>, std::array<float, D * width>> sums{};
  if constexpr (D == 0) sums.assign(dimension * width, 0);
  for (Index l = 0; l < landmarks.rows; ++l) {
    Floats squared = splat<Floats>(1e-20f);
    for (Index axis = 0; axis < dimension; ++axis) {
      const Floats offset = load(at + axis * width) - landmarks[l][axis];
      squared += offset * offset;
    }
    const Floats stretch = load(wanted + l * width) / square_root(squared);
    for (Index axis = 0; axis < dimension; ++axis) {
      const Floats offset = load(at + axis * width) - landmarks[l][axis];
      store(&sums[axis * width], load(&sums[axis * width]) + stretch * offset + landmarks[l][axis]);
    }
  }
  for (Index i = 0; i < dimension * width; ++i) at[i] = sums[i] / float(landmarks.rows);
}

}  // namespace

void scale_to_landmarks(Matrix<const float> distances, const Id* landmarks, int steps,
                        Matrix<float> points) {
  const Index count = distances.rows, dimension = points.cols;
  const Index batches = chunk_count(points.rows, width);
  Buffer<float> wanted(batches * count * width), places(batches * dimension * width),
      marks(count * dimension);
  const auto place = [&](Index n, Index axis) -> float& {
    return places[(n / width * dimension + axis) * width + n % width];
  };
  const auto for_each_batch = [&](const auto& body) {
    parallel_chunks(batches, 256 / width, [&](Index begin, Index end) {
      for (Index batch = begin; batch < end; ++batch) body(batch);
    });
  };
  for_each_batch([&](Index batch) {
    for (Index lane = 0; lane < width; ++lane) {
      const Index n = batch * width + lane, read = std::min(n, points.rows - 1);
      for (Index axis = 0; axis < dimension; ++axis) place(n, axis) = points[read][axis];
      for (Index l = 0; l < count; ++l)
        wanted[(batch * count + l) * width + lane] = distances[l][read];
    }
  });
  for (int step = 0; step < steps; ++step) {
    for (Index i = 0; i < count * dimension; ++i)
      marks[i] = place(landmarks[i / dimension], i % dimension);
    with_any_dimension(dimension, [&]<int D>() {
      for_each_batch([&](Index batch) {
        move<D>(&wanted[batch * count * width], {marks.data(), count, dimension},
                &place(batch * width, 0));
      });
    });
  }
  for (Index n = 0; n < points.rows; ++n) {
    for (Index axis = 0; axis < dimension; ++axis) points[n][axis] = place(n, axis);
  }
}

}  // namespace nembed
