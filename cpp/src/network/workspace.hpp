// The buffers and the floating-point mode that a thread needs to run a network on a tile of rows.
//
// A tile is a block of at most kTileRows data rows, and a panel is a block of kPanelWidth hidden
// units. A ramp table holds a learned piecewise linear function of one feature's quantile for each
// hidden unit.
#pragma once

#include <memory>

#include "network/kernels.hpp"
#include "runtime/aligned_buffer.hpp"

#ifdef __SSE__
#include <xmmintrin.h>
#endif

namespace labelrank::network {

// Returns the number of tiles that hold `n_rows` rows.
inline Index count_tiles(Index n_rows) { return (n_rows + kTileRows - 1) / kTileRows; }

// Adds `factor` times the tile's scores to the rows of `scores` that start at `first_row`.
inline void accumulate_scores(const Tile& tile, double factor, Matrix<double> scores,
                              Index first_row) {
  for (Index label = 0; label < scores.cols; ++label) {
    for (int row = 0; row < tile.rows; ++row) {
      scores[first_row + row][label] += factor * tile.scores[label * kTileRows + row];
    }
  }
}

// Owns the buffers of one Tile, for any network with at most `n_panels` panels, `n_tables` ramp
// tables and `n_labels` labels. The backward pass requires `training` to be true.
class Workspace {
 public:
  Workspace(Index n_panels, Index n_tables, Index n_labels, bool training)
      : lookups_(new TableLookup[kTileRows * n_tables]),
        hidden_(kTileRows * kPanelWidth * n_panels),
        derivatives_(training ? kTileRows * kPanelWidth * n_panels : 0),
        scores_(kTileRows * n_labels),
        grad_scores_(training ? kTileRows * n_labels : 0),
        training_(training) {}

  // Returns a view of the buffers with `row_count` rows in use. The caller sets the pointers in
  // Tile::inputs, which persist between calls.
  Tile get_tile(int row_count) {
    return {.rows = row_count,
            .inputs = inputs_,
            .lookups = lookups_.get(),
            .hidden = hidden_.data(),
            .derivatives = training_ ? derivatives_.data() : nullptr,
            .scores = scores_.data(),
            .grad_scores = grad_scores_.data()};
  }

 private:
  const float* inputs_[kTileRows] = {};
  std::unique_ptr<TableLookup[]> lookups_;
  AlignedBuffer hidden_, derivatives_, scores_, grad_scores_;
  bool training_;
};

// A scope guard that makes the calling thread treat subnormal floats as 0 on x86, where arithmetic
// on them is slow. They arise from saturated activations and decayed optimizer moments.
class FlushSubnormals {
#ifdef __SSE__
 public:
  FlushSubnormals() { _mm_setcsr(saved_mxcsr_ | kFlushToZero | kDenormalsAreZero); }
  ~FlushSubnormals() { _mm_setcsr(saved_mxcsr_); }

 private:
  static constexpr unsigned kFlushToZero = 0x8000, kDenormalsAreZero = 0x40;  // MXCSR flags
  unsigned saved_mxcsr_ = _mm_getcsr();
#endif
};

}  // namespace labelrank::network
