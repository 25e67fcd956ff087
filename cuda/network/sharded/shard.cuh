// Shard, a block's view of its hidden units' parameters and activations in shared memory.
//
// In global memory, the weights are stored in panels of kPanelWidth hidden units. A panel has one
// row per input and per label, and then the rows of the tables. A table holds a piecewise linear
// function of one feature's quantile for each unit, as n_bins + 1 rows.
#pragma once

#include "network/hidden_units.cuh"
#include "network/sharded/job.hpp"

namespace labelrank::cuda {

struct Shard {
  LABELRANK_DEVICE explicit Shard(int index)
      : index(index),
        first_unit(index * layout.unit_count),
        unit_count(math::clamp_max(job.net.n_hidden - first_unit, layout.unit_count)) {}

  // Returns the array at `offset`, a member of ShardLayout. T must have the size of a float.
  template <class T = float>
  static LABELRANK_DEVICE T* get_array(int offset) {
    return &get_shared_storage<T>() + offset;
  }

  // The rows of the current micro-batch, in RowFormat.
  LABELRANK_DEVICE DeviceMatrixView get_rows() const {
    return {get_array(layout.rows), layout.row_stride};
  }
  LABELRANK_DEVICE DeviceMatrixView get_inputs() const {
    return {get_array(layout.rows + job.row_format.input_offset), layout.row_stride};
  }
  LABELRANK_DEVICE DeviceMatrixView get_unit_matrix(int offset) const {
    return {get_array(offset), layout.unit_stride};
  }
  LABELRANK_DEVICE DeviceMatrixView get_label_matrix(int offset) const {
    return {get_array(offset), layout.label_stride};
  }

  // `parameters` is the offset of the weights, the masked weights or the gradient.
  LABELRANK_DEVICE DeviceMatrixView get_input_layer(int parameters) const {
    return {get_array(parameters), layout.weight_stride};
  }
  LABELRANK_DEVICE DeviceMatrixView get_output_layer(int parameters) const {
    return get_input_layer(parameters + job.net.n_inputs * layout.weight_stride);
  }

  // Returns the index in the layout of network::Architecture of the weight in row `panel_row` of a
  // panel. `unit` is relative to the shard's first unit.
  LABELRANK_DEVICE int get_global_index(int panel_row, int unit) const {
    const unsigned global_unit = first_unit + unit;
    return global_unit / kPanelWidth * job.panel_size + panel_row * kPanelWidth +
           global_unit % kPanelWidth;
  }
  LABELRANK_DEVICE int get_table_panel_row(int table) const {
    return job.net.n_inputs + job.net.n_labels + table * (job.net.n_bins + 1);
  }

  // Calls visit(local, global) for each vector of four parameters. `local` is its index among the
  // shard's parameters, and `global` its index in the layout of network::Architecture.
  template <class Visit>
  LABELRANK_DEVICE void for_each_parameter(Visit visit) const {
    const network::Architecture& net = job.net;
    block.for_each_float4(net.n_inputs + net.n_labels, unit_count, [&](int row, int unit) {
      visit(row * layout.weight_stride + unit, get_global_index(row, unit));
    });
    block.for_each_float4(index == 0, net.n_labels, [&](int, int label) {
      visit(layout.bias_offset + label, static_cast<int>(net.biases_offset()) + label);
    });
    block.for_each_float4((net.n_bins + 1) * net.n_tables(), unit_count, [&](int row, int unit) {
      const int bin = row / net.n_tables(), table = row - bin * net.n_tables();
      visit(layout.table_offset + bin * layout.bin_stride + table * layout.unit_count + unit,
            get_global_index(get_table_panel_row(table) + bin, unit));
    });
  }

  // Calls copy(shared, global) with the two copies of each Float4 that persists between launches:
  // the weights, the moments if they are in shared memory, and the gradient of an incomplete batch.
  template <class Copy>
  LABELRANK_DEVICE void for_each_saved_value(Copy copy) const {
    for_each_parameter([&](int local, int global) {
      copy(float4_at(get_array(layout.weights + local)), float4_at(job.state.weights + global));
      if (!layout.has_shared_moments) return;
      copy(float4_at(get_array(layout.first_moments + local)),
           float4_at(job.state.first_moments + global));
      copy(float4_at(get_array(layout.second_moments + local)),
           float4_at(job.state.second_moments + global));
    });
    const int size = job.saved_gradients ? job.get_gradient_size() : 0;
    block.for_each(size / 4, [&](int i) {
      copy(float4_at(get_array(layout.gradient + 4 * i)),
           float4_at(job.saved_gradients + index * size + 4 * i));
    });
  }

  ShardHeader& header = get_shared_storage<ShardHeader>();
  const ShardedJob& job = header.job;
  const ShardLayout& layout = job.layout;
  const ThreadGroup block = ThreadGroup::this_block();
  const int index, first_unit;
  const int unit_count;  // may be below layout.unit_count in the last shard
};

}  // namespace labelrank::cuda
