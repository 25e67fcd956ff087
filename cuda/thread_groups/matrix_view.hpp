// Non-owning views of matrices in global or shared memory, the vector type Float4, and adapters
// that turn a view into an operand of a matrix multiplication (GEMM).
#pragma once

#include "labelrank/network/architecture.hpp"
#include "runtime/arena.hpp"

namespace labelrank::cuda {

using network::kPanelWidth;

// Four aligned floats, which the GPU loads or stores in one instruction.
struct alignas(16) Float4 {
  float values[4];

  LABELRANK_INLINE float& operator[](int i) { return values[i]; }
  LABELRANK_INLINE float operator[](int i) const { return values[i]; }
  LABELRANK_INLINE Float4& operator+=(Float4 other) {
    for (int i = 0; i < 4; ++i) values[i] += other[i];
    return *this;
  }
  LABELRANK_INLINE Float4 operator*(float factor) const {
    return {{values[0] * factor, values[1] * factor, values[2] * factor, values[3] * factor}};
  }
  LABELRANK_INLINE Float4 operator*(Float4 other) const {
    for (int i = 0; i < 4; ++i) other[i] *= values[i];
    return other;
  }
  // Returns values[i]. Unlike operator[], it keeps the values in registers for a run-time `i`.
  LABELRANK_INLINE float select(int i) const {
    return i < 2 ? (i == 0 ? values[0] : values[1]) : (i == 2 ? values[2] : values[3]);
  }
  // Returns a copy in which the values at indices >= `count` are 0.
  LABELRANK_INLINE Float4 zero_from(int count) const {
    Float4 result;
    for (int i = 0; i < 4; ++i) result[i] = i < count ? values[i] : 0;
    return result;
  }
};

// Returns the four floats at `address`, which must be aligned to 16 bytes.
LABELRANK_INLINE Float4& float4_at(float* address) { return *reinterpret_cast<Float4*>(address); }

LABELRANK_INLINE int ceil_div(int size, int divisor) { return (size + divisor - 1) / divisor; }

LABELRANK_INLINE int round_up(int size, int multiple) {
  return ceil_div(size, multiple) * multiple;
}

// Returns the smallest odd multiple of four that is at least `columns`, so that adjacent rows start
// in different shared memory banks.
LABELRANK_INLINE Index get_padded_stride(Index columns) { return ((columns + 3) / 4 * 4) | 4; }

// The precision of GEMM operands on tensor cores. `tf32` keeps 11 significant bits, and `float32`
// approximates single precision with three TF32 products. Sums are always float32.
enum class Precision { float32, tf32 };

// A row-major matrix whose rows are `stride` floats apart. float4() requires `stride` and `column`
// to be multiples of four.
struct DeviceMatrixView {
  float* data = nullptr;
  int stride = 0;

  static LABELRANK_INLINE DeviceMatrixView allocate(Arena& arena, Index rows, Index columns) {
    const Index stride = get_padded_stride(columns);
    return {arena.allocate<float>(rows * stride), static_cast<int>(stride)};
  }

  LABELRANK_INLINE float& operator()(int row, int column) const {
    return data[row * stride + column];
  }
  LABELRANK_INLINE Float4& float4(int row, int column) const {
    return float4_at(&(*this)(row, column));
  }
};

// A layer's weights, indexed as (input or label, hidden unit). They are stored in panels: row-major
// blocks of kPanelWidth hidden units that are `panel_size` floats apart, as in
// network::Architecture.
struct PanelMatrixView {
  float* data;
  int panel_size;

  LABELRANK_INLINE float& operator()(int row, unsigned unit) const {
    return data[unit / kPanelWidth * panel_size + row * kPanelWidth + unit % kPanelWidth];
  }
  LABELRANK_INLINE Float4& float4(int row, int unit) const {
    return float4_at(&(*this)(row, unit));
  }
};

// A GEMM sums a(i, k) * b(j, k) over the inner index k. This operand maps (i, k) to view(i, k).
// kContiguousInK lets the GEMM read an operand in memory order.
template <class View>
struct RowOperand {
  static constexpr bool kContiguousInK = true;
  View view;
  LABELRANK_INLINE float& operator()(int row, int k) const { return view(row, k); }
};

// The transposed GEMM operand, which maps (i, k) to view(k, i).
template <class View>
struct ColumnOperand {
  static constexpr bool kContiguousInK = false;
  View view;
  LABELRANK_INLINE decltype(auto) operator()(int column, int k) const { return view(k, column); }
};

template <class View>
LABELRANK_INLINE RowOperand<View> view_rows(View view) {
  return {view};
}
template <class View>
LABELRANK_INLINE ColumnOperand<View> view_columns(View view) {
  return {view};
}

}  // namespace labelrank::cuda
