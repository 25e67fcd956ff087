// A job of the general training kernel, which keeps all matrices in global memory.
//
// A job is the training of one network, and a micro-batch is the rows of one forward pass.
#pragma once

#include "network/device_job.hpp"

namespace labelrank::cuda {

struct GeneralJob : DeviceJob {
  GeneralJob(const network::Job& job, int max_rows, int block_count)
      : DeviceJob(job, max_rows, block_count),
        layers(net, job.settings.straight_through_hidden, choose_training_precision(net)) {}

  void assign_buffers(Arena& arena) {
    const Index max_rows = schedule.max_rows;
    rows = DeviceMatrixView::allocate(arena, max_rows, row_format.width);
    layers.inputs = {rows.data ? rows.data + row_format.input_offset : nullptr, rows.stride};
    layers.assign_buffers(arena, schedule.max_rows, true);
    layers.grad_scores = DeviceMatrixView::allocate(arena, max_rows, net.n_labels);
    if (schedule.settings.weight_dropout > 0) masked_weights = arena.allocate<float>(net.size());
    if (has_label_groups()) {
      slots = arena.allocate<int>(max_rows * net.n_labels);
      known_counts = arena.allocate<int>(max_rows);
    }
  }

  Layers layers;
  DeviceMatrixView rows;            // the current micro-batch, in RowFormat
  float* masked_weights = nullptr;  // the weights after dropout; null without weight dropout
  // Each row's known labels in random order, and their count. Null unless has_label_groups().
  int *slots = nullptr, *known_counts = nullptr;
};

}  // namespace labelrank::cuda
