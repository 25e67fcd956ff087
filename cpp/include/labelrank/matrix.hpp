// Non-owning views of two-dimensional arrays. The viewed memory must outlive the view, and indices
// are not checked. One-dimensional arrays are passed as std::span.
#pragma once

#include <cstddef>
#include <iterator>
#include <span>

namespace labelrank {

// The signed type of all sizes and indices. std::ssize returns it.
using Index = std::ptrdiff_t;

// A contiguous row-major array of shape (rows, cols), indexed as matrix[row][col].
template <class T>
struct Matrix {
  T* data = nullptr;
  Index rows = 0;
  Index cols = 0;

  T* operator[](Index row) const { return data + row * cols; }
};

// A read-only strided array of shape (rows, cols), indexed as table(row, col). It views row-major
// and column-major input without a copy. Strides are in elements, not bytes.
template <class T>
struct Table {
  const T* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index row_stride = 0;
  Index col_stride = 1;

  T operator()(Index row, Index col) const { return data[row * row_stride + col * col_stride]; }

  // Returns a view of the rows in [first, first + count).
  Table slice_rows(Index first, Index count) const {
    return {data + first * row_stride, count, cols, row_stride, col_stride};
  }
};

}  // namespace labelrank
