// Ramp table interpolation and dropout for four adjacent hidden units of one row. The forward
// passes of all kernels share these functions.
#pragma once

#include "labelrank/network/ramps.hpp"
#include "labelrank/network/schedule.hpp"
#include "network/layers.hpp"
#include "thread_groups/thread_group.cuh"

namespace labelrank::cuda {

using network::Dropout;
using network::kTileRows;

// A view of four hidden units in a network's ramp tables. A ramp table is a piecewise linear
// function of one feature's quantile, stored as bin_count + 1 rows. Strides are in floats.
struct RampTables {
  float* first_unit;  // the first of the four units, in row 0 of table 0
  int table_stride, bin_stride, table_count, bin_count;

  // Returns the sum over the tables of each table's value at quantiles[table].
  LABELRANK_DEVICE Float4 interpolate(const float* quantiles, int row) const {
    // To avoid bank conflicts, the four rows of one shared memory access start at different tables.
    int table = math::clamp_max(row % 2 + row / 8 % 2 * 2, table_count - 1);
    Float4 sum{};
#pragma unroll 4
    for (int i = 0; i < table_count; ++i, table = table + 1 < table_count ? table + 1 : 0) {
      const network::BinPosition position = network::locate_bin(quantiles[table], bin_count);
      float* lower = first_unit + table * table_stride + position.bin * bin_stride;
      sum += float4_at(lower) * (1 - position.fraction);
      sum += float4_at(lower + bin_stride) * position.fraction;
    }
    return sum;
  }
};

// Returns the dropout multipliers of the four values with indices `first` to `first + 3`.
LABELRANK_DEVICE Float4 get_dropout_factors(Dropout dropout, int first) {
  Float4 factors;
#pragma unroll
  for (int i = 0; i < 4; ++i)
    factors[i] = dropout.random.dropout_factor<float>(first + i, dropout.rate);
  return factors;
}

// Multiplies the values and derivatives of `units` by their dropout mask. `dropout` holds the
// generator of the kTileRows rows that include `row`, which is forked for each panel of kPanelWidth
// units. `unit` is the first unit's index in the whole layer.
LABELRANK_DEVICE void apply_unit_dropout(Dropout dropout, unsigned row, unsigned unit,
                                         math::ActivationResult<Float4>& units) {
  const Float4 factors = get_dropout_factors(dropout.fork_for_panel(unit / kPanelWidth),
                                             row % kTileRows * kPanelWidth + unit % kPanelWidth);
  units = {units.value * factors, units.derivative * factors};
}

}  // namespace labelrank::cuda
