// The arithmetic of an optimiser. Each call makes one pass over its operands.
#pragma once

#include <span>

#include "nembed/matrix.hpp"

namespace nembed {

using Vectors = std::span<const float* const>;

// out[i][j] = left[i] . right[j]
void dot_products(Vectors left, Vectors right, Index size, double* out);

// out = sum of coefficients[i] vectors[i]
void combine(Vectors vectors, const double* coefficients, Index size, float* out);

double sum(const float* vector, Index size);

// Divides each row by its divisor.
void divide_rows(Matrix<const float> rows, const float* divisors, float* out);

// Shortens the rows that are longer than `limit`.
void cap_rows(Matrix<const float> rows, float limit, float* out);

}  // namespace nembed
