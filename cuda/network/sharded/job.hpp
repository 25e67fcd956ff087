// A job of the sharded training kernel, and its shared memory layout. Each block holds one shard: a
// range of hidden units with their input weights, ramp tables and output weights. Shard 0 also
// holds the output biases.
//
// A job is the training of one network, and a micro-batch is the rows of one forward pass. A ramp
// table is a piecewise linear function of one feature's quantile for each hidden unit, stored as
// its values at the n_bins + 1 bin edges.
#pragma once

#include "network/device_job.hpp"

namespace labelrank::cuda {

constexpr int kMaxShardThreads = 512;
constexpr int kMaxShardRows = 256;  // per micro-batch

// The offsets of a shard's arrays in shared memory. All offsets, strides and sizes are in floats.
struct ShardLayout {
  // `unit_count` must be a multiple of four.
  ShardLayout(const network::Job& job, int unit_count, int max_rows, bool has_shared_moments);

  Index get_shared_bytes() const { return size * Index{sizeof(float)}; }

  int unit_count, max_rows;
  bool has_shared_moments;  // if false, the optimizer's moments stay in global memory

  // The parameters are [input or label][unit], then the output biases, then [bin][table][unit].
  // masked_weights holds the weights after dropout, and equals `weights` without weight dropout.
  int weight_stride, bias_offset, table_offset, bin_stride, parameter_count;
  int weights, masked_weights, first_moments, second_moments;  // of parameter_count values each

  // The gradient without the tables, as split_count partial sums of table_offset values. Each
  // partial sum covers a range of the micro-batch's rows.
  int gradient, split_count;
  // The tables' gradient in fixed point, and three partial sums per table column and segment. A
  // segment is a range of bins that one thread updates.
  int histogram, segment_sums, segment_count;

  // The micro-batch's matrices, with one row per data row, and their strides. With more than
  // math::kMaxGroupSize labels, `slots` holds each row's known labels in random order, and
  // known_counts their number.
  int row_stride, unit_stride, label_stride;
  int rows, hidden, grad_hidden, scores, grad_scores, row_indices, slots, known_counts;
  int size;  // the total, including the ShardHeader
};

struct ShardedJob : DeviceJob {
  // Scores are triple-buffered: shards add to the current buffer, while a slower shard may still
  // read the previous one and the next one is being zeroed.
  static constexpr int kScoreBufferCount = 3;

  ShardedJob(const network::Job& job, const ShardLayout& layout)
      : DeviceJob(job, layout.max_rows, ceil_div(job.architecture.n_hidden, layout.unit_count)),
        layout(layout),
        activation(net, job.settings.straight_through_hidden),
        precision(choose_training_precision(net)),
        panel_size(static_cast<int>(net.panel_size())) {}

  LABELRANK_INLINE int get_score_count() const { return net.n_labels * layout.max_rows; }
  LABELRANK_INLINE int get_gradient_size() const {
    return layout.split_count * layout.table_offset;
  }

  void assign_buffers(Arena& arena) {
    if (block_count > 1) {
      score_sums = arena.allocate<unsigned long long>(kScoreBufferCount * get_score_count());
    }
    if (schedule.micro_batches_per_batch > 1) {
      saved_gradients = arena.allocate<float>(Index{block_count} * get_gradient_size());
    }
  }

  ShardLayout layout;
  HiddenActivation activation;
  Precision precision;
  int panel_size;
  unsigned long long* score_sums = nullptr;  // [buffer][label][row], in fixed point
  float* saved_gradients = nullptr;          // [shard], for a launch that ends inside a batch
};

// The start of a block's shared memory. The arrays of ShardLayout follow it.
struct alignas(128) ShardHeader {
  ShardedJob job;
  DeviceDataView data;
  MicroBatchQueue queue;
  unsigned max_gradient_bits;  // the float bits of the largest magnitude in grad_hidden
};

}  // namespace labelrank::cuda
