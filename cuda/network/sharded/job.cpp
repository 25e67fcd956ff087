// Computes the shared memory layout of a shard.
//
// A shard is the range of hidden units that one block keeps in shared memory. A table holds a
// piecewise linear function of one feature's quantile for each unit, and a column is one unit of
// one table.
#include "network/sharded/job.hpp"

#include <algorithm>
#include <utility>

#include "runtime/device_context.hpp"

namespace labelrank::cuda {

ShardLayout::ShardLayout(const network::Job& job, int unit_count, int max_rows,
                         bool has_shared_moments)
    : unit_count(unit_count), max_rows(max_rows), has_shared_moments(has_shared_moments) {
  const network::Architecture& net = job.architecture;
  size = sizeof(ShardHeader) / sizeof(float);
  const auto allocate = [&](int count) { return std::exchange(size, size + round_up(count, 4)); };

  // These strides avoid shared memory bank conflicts within a warp.
  weight_stride = (unit_count + 7) / 16 * 16 + 8;
  const int column_count = net.n_tables() * unit_count,
            padded_count = round_up(column_count, kWarpSize);
  bin_stride = 4 * padded_count <= 5 * column_count ? padded_count : column_count;
  row_stride = static_cast<int>(get_padded_stride(RowFormat(net).width));
  unit_stride = static_cast<int>(get_padded_stride(unit_count));
  label_stride = static_cast<int>(get_padded_stride(net.n_labels));

  bias_offset = (net.n_inputs + net.n_labels) * weight_stride;
  table_offset = bias_offset + round_up(net.n_labels, 4);
  const int table_size = (net.n_bins + 1) * bin_stride;
  parameter_count = table_offset + table_size;
  weights = allocate(parameter_count);
  masked_weights = job.settings.weight_dropout > 0 ? allocate(parameter_count) : weights;
  first_moments = allocate(has_shared_moments ? parameter_count : 0);
  second_moments = allocate(has_shared_moments ? parameter_count : 0);

  // The gradient's matrix products are split over split_count ranges of rows, and each column's
  // update over segment_count ranges of bins. Both are chosen to occupy a block of kMaxShardThreads
  // threads.
  const int tile_count =
      (ceil_div(net.n_inputs, 16) + ceil_div(net.n_labels, 16)) * ceil_div(unit_count, 8);
  split_count = std::clamp(kMaxShardThreads / kWarpSize / tile_count, 1, ceil_div(max_rows, 32));
  gradient = allocate(split_count * table_offset);
  segment_count =
      std::clamp(kMaxShardThreads / std::max(column_count, 1), 1, std::max(net.n_bins / 2, 1));
  histogram = allocate(table_size);
  segment_sums = allocate(3 * segment_count * column_count);

  rows = allocate(max_rows * row_stride);
  hidden = allocate(max_rows * unit_stride);
  grad_hidden = allocate(max_rows * unit_stride);
  scores = allocate(max_rows * label_stride);
  grad_scores = allocate(max_rows * label_stride);
  row_indices = allocate(max_rows);
  const bool has_label_groups = net.n_labels > math::kMaxGroupSize;
  slots = allocate(has_label_groups ? max_rows * net.n_labels : 0);
  known_counts = allocate(has_label_groups ? max_rows : 0);
}

}  // namespace labelrank::cuda
