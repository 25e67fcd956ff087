// MultiBlockGroup, a thread group of several blocks with a tiled matrix multiplication (GEMM) for
// operands of any size in global memory, and the function that launches kernels for such groups.
#pragma once

#include "thread_groups/warp_gemm.cuh"

namespace labelrank::cuda {

// The shared memory of gemm_tile(), which must be at offset 0 of the dynamic shared memory. It
// holds a slice of kSliceK inner indices of both operands, and afterward the partial sums.
union TileStorage {
  static constexpr int kTileSize = 32, kSliceK = 64, kStride = kTileSize + 4;
  // Two warps cover an output tile, so four pairs of warps split the inner index.
  static constexpr int kSplitCount = kBlockThreads / kWarpSize / (kTileSize / kMmaRows);

  alignas(16) float operands[2][kSliceK * kStride];
  Float4 sums[kSplitCount][kTileSize][kStride / 4];
};

// The threads of `n_blocks` blocks, each of which must have kBlockThreads threads.
struct MultiBlockGroup : ThreadGroup {
  int block_index, n_blocks;

  static LABELRANK_DEVICE MultiBlockGroup make_group(int block_index, int n_blocks) {
    const int thread = static_cast<int>(threadIdx.x);
    return {
        {block_index * kBlockThreads + thread, n_blocks * kBlockThreads}, block_index, n_blocks};
  }

  // Returns the group of all blocks with the calling thread's blockIdx.y.
  static LABELRANK_DEVICE MultiBlockGroup this_group() {
    return make_group(static_cast<int>(blockIdx.x), static_cast<int>(gridDim.x));
  }

  // Returns the same threads with the blocks in reverse order, which changes their ranks (thread
  // indices in the group). Two short loops, one over each order, then run concurrently on different
  // blocks.
  LABELRANK_DEVICE MultiBlockGroup reverse_ranks() const {
    return make_group(n_blocks - 1 - block_index, n_blocks);
  }

  // Computes C(i, j), the sum of a(i, k) * b(j, k) over k < k_size. Calls epilogue(i, j, sums) with
  // C(i, j) to C(i, j + 3), for each i < m and each multiple of four j < n.
  template <class A, class B, class Epilogue>
  LABELRANK_DEVICE void gemm(A a, B b, int m, int n, int k_size, Epilogue epilogue,
                             Precision precision = Precision::float32) const {
    for_each_tile(1, m, n, [&](int, int top, int left) {
      gemm_tile(a, b, m, n, k_size, top, left, epilogue, precision);
    });
  }

  // Calls visit(product_index, top, left) on all threads of one block, for each output tile of
  // `n_products` products of shape (m, n). `top` and `left` are the first row and column of the
  // tile.
  template <class Visit>
  LABELRANK_DEVICE void for_each_tile(int n_products, int m, int n, Visit visit) const {
    const int row_tiles = ceil_div(m, TileStorage::kTileSize),
              column_tiles = ceil_div(n, TileStorage::kTileSize);
    const ThreadGroup blocks{block_index, n_blocks};
    blocks.for_each(n_products * column_tiles, row_tiles, [&](int strip, int row) {
      visit(strip / column_tiles, row * TileStorage::kTileSize,
            strip % column_tiles * TileStorage::kTileSize);
    });
  }

  // Computes the tile of gemm() that starts at (top, left). All threads of the block must call it.
  // The next slice of the operands is loaded into registers while the current one is multiplied.
  template <class A, class B, class Epilogue>
  static LABELRANK_DEVICE void gemm_tile(A a, B b, int m, int n, int k_size, int top, int left,
                                         Epilogue epilogue,
                                         Precision precision = Precision::float32) {
    constexpr int kKPerSplit = TileStorage::kSliceK / TileStorage::kSplitCount,
                  kVectorsPerRow = TileStorage::kTileSize / 4;
    TileStorage& tiles = get_shared_storage<TileStorage>();
    const int thread = static_cast<int>(threadIdx.x), warp = thread / kWarpSize;
    const int split = warp / 2;
    const DeviceMatrixView a_tile{tiles.operands[0], TileStorage::kStride};
    const DeviceMatrixView b_tile{tiles.operands[1], TileStorage::kStride};

    TileLoader<A> a_loader{a, top, m, k_size, {}};
    TileLoader<B> b_loader{b, left, n, k_size, {}};
    a_loader.load(0), b_loader.load(0);
    WarpGemm gemm(TileStorage::kTileSize, TileStorage::kTileSize, warp % 2 * kMmaRows, 0);
#pragma unroll 1
    for (int first = 0; first < k_size; first += TileStorage::kSliceK) {
      __syncthreads();
      a_loader.store(a_tile), b_loader.store(b_tile);
      __syncthreads();
      const int remaining = k_size - first, k_begin = split * kKPerSplit;
      if (remaining > TileStorage::kSliceK)
        a_loader.load(first + TileStorage::kSliceK), b_loader.load(first + TileStorage::kSliceK);
      if (k_begin >= remaining) continue;
      gemm.accumulate<WarpGemm::kMaxTiles>(view_columns(a_tile), view_columns(b_tile), k_begin,
                                           k_begin + kKPerSplit, precision);
    }

    __syncthreads();
    gemm.apply_epilogue(WarpGemm::kMaxTiles, [&](int row, int column, Float4 sums) {
      tiles.sums[split][row][column / 4] = sums;
    });
    __syncthreads();
    const int row = thread / kVectorsPerRow, vector_index = thread % kVectorsPerRow;
    Float4 total{};
#pragma unroll
    for (int i = 0; i < TileStorage::kSplitCount; ++i) total += tiles.sums[i][row][vector_index];
    if (top + row < m && left + 4 * vector_index < n)
      epilogue(top + row, left + 4 * vector_index, total);
  }

 private:
  // Copies one thread's part of an operand slice from global to shared memory, through registers.
  // `first` is the tile's first outer index, and `end` is the operand's outer size. Adjacent lanes
  // read adjacent values.
  template <class Operand>
  struct TileLoader {
    static constexpr int kStep = kBlockThreads / TileStorage::kTileSize,
                         kCount = TileStorage::kSliceK / kStep;
    Operand operand;
    int first, end, k_size;
    float values[kCount];

    static LABELRANK_DEVICE int get_tile_offset() {
      return Operand::kContiguousInK ? threadIdx.x / kStep : threadIdx.x % TileStorage::kTileSize;
    }
    static LABELRANK_DEVICE int get_slice_k(int i) {
      return i * kStep +
             (Operand::kContiguousInK ? threadIdx.x % kStep : threadIdx.x / TileStorage::kTileSize);
    }

    LABELRANK_DEVICE void load(int first_k) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        const bool in_bounds = first + get_tile_offset() < end && first_k + get_slice_k(i) < k_size;
        values[i] = in_bounds ? operand(first + get_tile_offset(), first_k + get_slice_k(i)) : 0.0f;
      }
    }
    LABELRANK_DEVICE void store(DeviceMatrixView tile) const {
#pragma unroll
      for (int i = 0; i < kCount; ++i) tile(get_slice_k(i), get_tile_offset()) = values[i];
    }
  };
};

// Launches `kernel` with `group_count` grid rows, one per MultiBlockGroup, and about four blocks
// per multiprocessor in total. Each block has kBlockThreads threads and sizeof(TileStorage) bytes
// of dynamic shared memory. The launch is not cooperative.
template <class Kernel, class... Arguments>
void launch_grid_stride(DeviceContext& context, Kernel* kernel, Index group_count,
                        Arguments... arguments) {
  constexpr int kBlocksPerMultiprocessor = 4;
  const int groups = static_cast<int>(group_count);
  const dim3 blocks(ceil_div(kBlocksPerMultiprocessor * context.n_multiprocessors(), groups),
                    groups);
  context.launch(kernel, {blocks, kBlockThreads, sizeof(TileStorage)}, arguments...);
}

}  // namespace labelrank::cuda
