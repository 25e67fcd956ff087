// Matrix multiplication (GEMM) by one warp, on tensor cores if the device supports TF32.
#pragma once

#include "thread_groups/thread_group.cuh"

namespace labelrank::cuda {

// The dimensions m, n and k of one tensor-core multiply-accumulate (MMA) instruction.
constexpr int kMmaRows = 16, kMmaColumns = 8, kMmaK = 8;

// The CPU emulator has separate definitions of has_tf32() and mma_tf32().
#ifdef __CUDACC__
LABELRANK_DEVICE constexpr bool has_tf32() {
#if __CUDA_ARCH__ >= 800
  return true;
#else
  return false;
#endif
}

// Computes sums += a * b, in the fragment layout of PTX's mma.m16n8k8. The instruction ignores the
// 13 low bits of each value in `a` and `b`.
LABELRANK_DEVICE void mma_tf32([[maybe_unused]] const unsigned (&a)[4],
                               [[maybe_unused]] const unsigned (&b)[2],
                               [[maybe_unused]] float (&sums)[4]) {
#if __CUDA_ARCH__ >= 800
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
#endif
}
#endif

// Accumulates up to kMaxTiles adjacent tiles of kMmaRows x kMmaColumns values of an m x n product,
// starting at row `top` and column `left`. All lanes of the warp must call each member function.
class WarpGemm {
 public:
  static constexpr int kMaxTiles = 4;

  LABELRANK_DEVICE WarpGemm(int m, int n, int top, int left)
      : m_(m), n_(n), top_(top), left_(left), sums_{} {}

  // Adds the sum of a(row, k) * b(column, k) over k_begin <= k < k_end to the first kTiles tiles.
  template <int kTiles, class A, class B>
  LABELRANK_DEVICE void accumulate(A a, B b, int k_begin, int k_end, Precision precision) {
    if (!has_tf32()) {
      accumulate_scalars<kTiles>(a, b, k_begin, k_end);
    } else if (precision == Precision::tf32) {
      accumulate_fragments<kTiles, Precision::tf32>(a, b, k_begin, k_end);
    } else {
      accumulate_fragments<kTiles, Precision::float32>(a, b, k_begin, k_end);
    }
  }

  // Calls epilogue(row, column, sums) with the sums of `column` to `column + 3`, for each row < m
  // and each multiple of four column < n in the first `tile_count` tiles. Invalidates the sums.
  template <class Epilogue>
  LABELRANK_DEVICE void apply_epilogue(int tile_count, Epilogue epilogue) {
    // Two adjacent lanes each hold two columns of two rows. They swap values to hold four columns
    // of one row.
    const bool is_odd = get_lane_column() % 2;
    const int row = top_ + get_lane_row() + (is_odd ? kMmaRows / 2 : 0);
#pragma unroll 1
    for (int tile = 0; tile < tile_count; ++tile) {
      const Float4 sums = sums_[0];
      const float first = __shfl_xor_sync(kFullWarpMask, is_odd ? sums[0] : sums[2], 1);
      const float second = __shfl_xor_sync(kFullWarpMask, is_odd ? sums[1] : sums[3], 1);
      const int column = left_ + tile * kMmaColumns + get_lane_column() / 2 * 4;
      if (row < m_ && column < n_) {
        epilogue(row, column,
                 is_odd ? Float4{{first, second, sums[2], sums[3]}}
                        : Float4{{sums[0], sums[1], first, second}});
      }
      // A run-time index would move the sums from registers to local memory.
#pragma unroll
      for (int i = 1; i < kMaxTiles; ++i) sums_[i - 1] = sums_[i];
    }
  }

 private:
  // The MMA fragment layout arranges the lanes of a warp as 8 rows of 4 columns.
  static LABELRANK_DEVICE int get_lane_row() { return threadIdx.x % kWarpSize / 4; }
  static LABELRANK_DEVICE int get_lane_column() { return threadIdx.x % 4; }

  // Out-of-range rows and columns are clamped to the last valid one, and their sums are discarded.
  LABELRANK_DEVICE int get_row(int half) const {
    return math::clamp_max(top_ + get_lane_row() + half * kMmaRows / 2, m_ - 1);
  }
  LABELRANK_DEVICE int get_column(int tile, int offset) const {
    return math::clamp_max(left_ + tile * kMmaColumns + offset, n_ - 1);
  }

  // A lane's operand values as TF32 bits. With Precision::float32, each value is split into high +
  // low, and three products of those parts keep about 20 significant bits (3xTF32).
  template <int kCount, Precision kPrecision>
  struct Fragment {
    unsigned high[kCount], low[kCount];

    LABELRANK_DEVICE void set_value(int i, float value) {
      constexpr unsigned kTf32Mask = 0xffffe000u, kHalfUlp = 0x1000u;
      high[i] = __builtin_bit_cast(unsigned, value);
      if (kPrecision == Precision::tf32) {
        high[i] += kHalfUlp;
      } else {
        low[i] =
            __builtin_bit_cast(unsigned, value - __builtin_bit_cast(float, high[i] & kTf32Mask));
      }
    }
  };

  template <int kTiles, Precision kPrecision, class A, class B>
  LABELRANK_DEVICE void accumulate_fragments(A a, B b, int k_begin, int k_end) {
    // Any order of k gives the same product. This one avoids bank conflicts in rows whose stride is
    // an odd multiple of four.
    const int k_offset = A::kContiguousInK ? get_lane_column() : 2 * get_lane_column();
    constexpr int kSecondOffset = A::kContiguousInK ? kMmaK / 2 : 1;
    Float4 corrections[kTiles] = {};
    const auto add_products = [&](int k, bool is_partial) {
      const auto load = [&](auto operand, int index, int half) {
        const int lane_k = k + k_offset + half * kSecondOffset;
        return is_partial && lane_k >= k_end ? 0.0f : operand(index, lane_k);
      };
      Fragment<4, kPrecision> a_fragment;
#pragma unroll
      for (int i = 0; i < 4; ++i) a_fragment.set_value(i, load(a, get_row(i % 2), i / 2));
#pragma unroll
      for (int tile = 0; tile < kTiles; ++tile) {
        Fragment<2, kPrecision> b_fragment;
#pragma unroll
        for (int i = 0; i < 2; ++i)
          b_fragment.set_value(i, load(b, get_column(tile, get_lane_row()), i));
        if (kPrecision == Precision::float32) {
          mma_tf32(a_fragment.low, b_fragment.high, corrections[tile].values);
          mma_tf32(a_fragment.high, b_fragment.low, corrections[tile].values);
        }
        mma_tf32(a_fragment.high, b_fragment.high, sums_[tile].values);
      }
    };
    int k = k_begin;
#pragma unroll 2
    for (; k + kMmaK <= k_end; k += kMmaK) add_products(k, false);
    if (k < k_end) add_products(k, true);
    if (kPrecision == Precision::float32) {
#pragma unroll
      for (int tile = 0; tile < kTiles; ++tile) sums_[tile] += corrections[tile];
    }
  }

  // The fallback for compute capability 7.5, which has no TF32. The sums have the same layout.
  template <int kTiles, class A, class B>
  LABELRANK_DEVICE void accumulate_scalars(A a, B b, int k_begin, int k_end) {
#pragma unroll 2
    for (int k = k_begin; k < k_end; ++k) {
#pragma unroll
      for (int i = 0; i < 4 * kTiles; ++i) {
        const int column = get_column(i / 4, 2 * get_lane_column() + i % 2);
        sums_[i / 4][i % 4] += a(get_row(i / 2 % 2), k) * b(column, k);
      }
    }
  }

  int m_, n_, top_, left_;
  Float4 sums_[kMaxTiles];
};

}  // namespace labelrank::cuda
