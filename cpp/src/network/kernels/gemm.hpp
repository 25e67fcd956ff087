// Two register-blocked matrix products (GEMM), for the network's layers and image correlation.
// Their operands are stored in panels of kPanelWidth columns. Each product passes its results from
// registers to an `epilogue` functor, which fuses the next element-wise operation with the store.
#pragma once

#include "labelrank/network/architecture.hpp"
#include "runtime/simd.hpp"

namespace labelrank::network {
namespace {

// The number of SIMD vectors in one row of a panel.
constexpr int kPanelVectors = kPanelWidth / kLanes;

// The number of output rows that gemm_panel() accumulates together. Up to 12 accumulators hide the
// latency of the multiply-adds and leave registers for the operands.
constexpr int kBlockRows = 12 / kPanelVectors;

// Passes a block size to a generic lambda as a compile-time constant.
template <int N>
struct BlockSize {
  static constexpr int value = N;
};

// Partitions [begin, end) into blocks of MaxSize indices and at most one smaller block, and calls
// process_block(first_index, BlockSize<size>{}) for each.
template <int MaxSize, class ProcessBlock>
LABELRANK_INLINE void for_each_block(int begin, int end, ProcessBlock process_block) {
  for (; begin + MaxSize <= end; begin += MaxSize) process_block(begin, BlockSize<MaxSize>{});
  if constexpr (MaxSize > 1) for_each_block<MaxSize - 1>(begin, end, process_block);
}

// Computes C = A * B. A has shape (n_rows, inner_size), and get_a(row, k) returns its elements. `b`
// is one row-major panel of shape (inner_size, kPanelWidth). Calls epilogue(row, column, values)
// for each vector of C, where `column` is the column of the vector's first lane.
template <class GetA, class Epilogue>
void gemm_panel(int n_rows, int inner_size, GetA get_a, const float* b, Epilogue epilogue) {
  for_each_block<kBlockRows>(0, n_rows,
                             [=](int first_row, auto block_size) __attribute__((always_inline)) {
                               constexpr int kRows = decltype(block_size)::value;
                               Vector sums[kRows][kPanelVectors] = {};
                               for (Index k = 0; k < inner_size; ++k) {
#pragma GCC unroll 8
                                 for (int row = 0; row < kRows; ++row) {
                                   const float a = get_a(Index{first_row} + row, k);
#pragma GCC unroll 8
                                   for (int v = 0; v < kPanelVectors; ++v) {
                                     sums[row][v] += a * load(b + k * kPanelWidth + v * kLanes);
                                   }
                                 }
                               }
#pragma GCC unroll 8
                               for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 8
                                 for (int v = 0; v < kPanelVectors; ++v) {
                                   epilogue(Index{first_row} + row, v * kLanes, sums[row][v]);
                                 }
                               }
                             });
}

// An epilogue of gemm_panel() that writes the product to `out`, of shape (n_rows, kPanelWidth).
struct StoreEpilogue {
  float* out;
  LABELRANK_INLINE void operator()(Index row, int column, Vector values) const {
    store(out + row * kPanelWidth + column, values);
  }
};

// An epilogue of gemm_panel() that adds the product to `out`, of shape (n_rows, kPanelWidth).
struct AccumulateEpilogue {
  float* out;
  LABELRANK_INLINE void operator()(Index row, int column, Vector values) const {
    store(out + row * kPanelWidth + column, load(out + row * kPanelWidth + column) + values);
  }
};

// A view of a matrix whose columns are split into panels. Column panel * kPanelWidth + i of `row`
// is data[row * row_stride + panel * panel_stride + i].
struct PanelMatrixView {
  const float* data;
  Index rows;
  Index row_stride;
  Index panel_stride;
};

// Computes C = A * transpose(B), where `a` and `b` both have n_panels * kPanelWidth columns. Calls
// epilogue(i, j, values) for each row i of C and each j that is a multiple of 4, where `values`
// holds the elements (i, j) to (i, j + 3). It therefore reads up to 3 rows after the end of `b`.
template <class Epilogue>
LABELRANK_INLINE void gemm_transposed(PanelMatrixView a, PanelMatrixView b, Index n_panels,
                                      Epilogue epilogue) {
  // A block of 3 rows of `a` and 4 rows of `b` uses 12 accumulators.
  for_each_block<3>(0, static_cast<int>(a.rows),
                    [&](int first_a_row, auto block_size) __attribute__((always_inline)) {
                      constexpr int kRows = decltype(block_size)::value;
                      for (Index first_b_row = 0; first_b_row < b.rows; first_b_row += 4) {
                        Vector sums[kRows][4] = {};
                        const float* a_panel = a.data + first_a_row * a.row_stride;
                        const float* b_panel = b.data + first_b_row * b.row_stride;
                        for (Index panel = 0; panel < n_panels;
                             ++panel, a_panel += a.panel_stride, b_panel += b.panel_stride) {
#pragma GCC unroll 1
                          for (int k = 0; k < kPanelWidth; k += kLanes) {
#pragma GCC unroll 4
                            for (int j = 0; j < 4; ++j) {
#pragma GCC unroll 4
                              for (int i = 0; i < kRows; ++i) {
                                sums[i][j] += load(b_panel + j * b.row_stride + k) *
                                              load(a_panel + i * a.row_stride + k);
                              }
                            }
                          }
                        }
#pragma GCC unroll 4
                        for (int i = 0; i < kRows; ++i) {
                          epilogue(Index{first_a_row} + i, first_b_row,
                                   sum_lanes(sums[i][0], sums[i][1], sums[i][2], sums[i][3]));
                        }
                      }
                    });
}

}  // namespace
}  // namespace labelrank::network
