// The forward and backward pass of the ramp tables. A ramp table maps one feature's quantile to a
// term of each hidden unit's pre-activation, by linear interpolation between two adjacent rows of
// kPanelWidth floats.
//
// A tile is a block of at most kTileRows data rows, and a panel is a block of kPanelWidth hidden
// units.
#pragma once

#include "network/kernels.hpp"
#include "network/kernels/gemm.hpp"

namespace labelrank::network {
namespace {

// Converts the quantile inputs of each row to table offsets and interpolation weights, and writes
// them to tile.lookups. All panels use the same lookups.
void compute_lookups(const Architecture& architecture, const Tile& tile) {
  const int n_tables = architecture.n_tables(), n_bins = architecture.n_bins;
  for (int row = 0; row < tile.rows; ++row) {
    const float* __restrict quantiles = tile.inputs[row] + architecture.n_inputs;
    TableLookup* __restrict lookups = tile.lookups + Index{row} * n_tables;
    for (int table = 0; table < n_tables; ++table) {
      // The fields are assigned separately so that GCC vectorizes the loop.
      const TableLookup lookup = make_table_lookup(quantiles[table], table, n_bins);
      lookups[table].offset = lookup.offset;
      lookups[table].fraction = lookup.fraction;
    }
  }
}

// Adds the interpolated values of one panel's `tables` to `preactivations`, of shape
// (tile.rows, kPanelWidth).
void add_ramp_values(int n_tables, const float* tables, const Tile& tile, float* preactivations) {
  const TableLookup* lookup = tile.lookups;
  for (int row = 0; row < tile.rows; ++row, preactivations += kPanelWidth) {
    // Separate sums for the lower and upper table rows halve the length of the dependency chain.
    Vector lower_sum[kPanelVectors], upper_sum[kPanelVectors] = {};
    for (int v = 0; v < kPanelVectors; ++v) lower_sum[v] = load(preactivations + v * kLanes);
    for (int table = 0; table < n_tables; ++table, ++lookup) {
      const float* lower_row = tables + lookup->offset;
      for (int v = 0; v < kPanelVectors; ++v) {
        lower_sum[v] += (1 - lookup->fraction) * load(lower_row + v * kLanes);
        upper_sum[v] += lookup->fraction * load(lower_row + kPanelWidth + v * kLanes);
      }
    }
    for (int v = 0; v < kPanelVectors; ++v) {
      store(preactivations + v * kLanes, lower_sum[v] + upper_sum[v]);
    }
  }
}

// The backward pass of add_ramp_values(). Adds each row of `grad_preactivations`, of shape
// (tile.rows, kPanelWidth), to the two interpolated rows of each table in `grad_tables`.
void add_ramp_gradient(int n_tables, const Tile& tile, const float* grad_preactivations,
                       float* grad_tables) {
  const TableLookup* lookup = tile.lookups;
  for (int row = 0; row < tile.rows; ++row, grad_preactivations += kPanelWidth) {
    Vector gradient[kPanelVectors];
    for (int v = 0; v < kPanelVectors; ++v) gradient[v] = load(grad_preactivations + v * kLanes);
    for_each_block<4>(0, n_tables, [&](int, auto block_size) __attribute__((always_inline)) {
      constexpr int kTables = decltype(block_size)::value;
      float *lower_rows[kTables], fractions[kTables];
      for (int i = 0; i < kTables; ++i, ++lookup) {
        lower_rows[i] = grad_tables + lookup->offset;
        fractions[i] = lookup->fraction;
      }
#pragma GCC unroll 4
      for (int i = 0; i < kTables; ++i) {
        for (int v = 0; v < kPanelVectors; ++v) {
          float* lower = lower_rows[i] + v * kLanes;
          store(lower, load(lower) + (1 - fractions[i]) * gradient[v]);
          store(lower + kPanelWidth, load(lower + kPanelWidth) + fractions[i] * gradient[v]);
        }
      }
    });
  }
}

}  // namespace
}  // namespace labelrank::network
