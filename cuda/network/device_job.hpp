// The description of a training job that the general and the sharded kernel have in common, and the
// status that they exchange with the host.
//
// A job is the training of one network, and a micro-batch is the rows of one forward pass. The
// sharded kernel keeps a network's weights in shared memory, and the general kernel in global
// memory.
#pragma once

#include "labelrank/network/batch_schedule.hpp"
#include "labelrank/network/losses.hpp"
#include "labelrank/network/update.hpp"
#include "network/layers.hpp"

namespace labelrank::cuda {

using network::BatchSchedule;
using network::MicroBatch;

// The upcoming micro-batches of a job, in a block's shared memory.
using MicroBatchQueue = MicroBatch[32];

// The layout of a training row on the device, in floats: the targets (one position per label) and
// the sample weight, then the dense inputs and the quantile inputs. Both parts are padded to a
// multiple of four, which allows 16-byte copies.
struct RowFormat {
  explicit RowFormat(const network::Architecture& net)
      : input_offset(round_up(net.n_labels + 1, 4)),
        input_count(net.n_inputs + net.n_tables()),
        width(input_offset + round_up(input_count, 4)) {}

  int input_offset, input_count, width;
};

// A job's rows in device memory.
struct DeviceDataView {
  const float* values = nullptr;  // rows in RowFormat
  Index stride = 0;
  // Indices into `values`. If null, `values` is a chunk that holds the rows of the launch's
  // micro-batches in order.
  const std::int32_t *training_rows = nullptr, *validation_rows = nullptr;

  // Returns the index into `values` of `row` of `batch`. `chunk_row` is the total row count of the
  // launch's earlier micro-batches.
  LABELRANK_INLINE int get_row_index(const MicroBatch& batch, int chunk_row, int row) const {
    return training_rows ? batch.get_row_index(row, training_rows, validation_rows)
                         : chunk_row + row;
  }
};

// The part of a job that is constant during training. `block_count` blocks train the network, in
// micro-batches of at most `max_rows` rows.
struct DeviceJob {
  DeviceJob(const network::Job& job, int max_rows, int block_count)
      : net(job.architecture),
        schedule(job, max_rows),
        row_format(net),
        output_staircase(job.settings.output_staircase),
        block_count(block_count) {}

  LABELRANK_INLINE int get_weight_count() const { return static_cast<int>(net.size()); }
  // Returns whether the loss splits the labels of each row into random groups.
  LABELRANK_INLINE bool has_label_groups() const { return net.n_labels > math::kMaxGroupSize; }

  network::Architecture net;
  BatchSchedule schedule;
  RowFormat row_format;
  math::Staircase<float> output_staircase;
  int block_count;
  network::OptimizerState state{};  // in global memory, in the layout of Architecture
};

// The weighted sum of the rows' Spearman rhos and the sum of their weights, in two's complement
// fixed point.
struct RhoSum {
  unsigned long long rho = 0, weight = 0;

  LABELRANK_INLINE float get_mean() const {
    // Divide in double precision, so that equal sums give exactly 1.
    return static_cast<float>(static_cast<double>(static_cast<long long>(rho)) /
                              static_cast<double>(weight));
  }
};

struct EpochSums {
  RhoSum training, validation;
};

// The state that the host uploads before each launch and downloads after it.
struct JobStatus {
  static constexpr int kMaxEpochs = 64;  // per launch

  // The inputs of the launch.
  DeviceDataView data;
  int micro_batch_count = 0;  // the maximum number of micro-batches to run

  // The kernel updates the remaining members.
  Index next_micro_batch = 0;
  // The counter of the barrier between the job's blocks, and 1 if a weight is NaN or too large.
  unsigned barrier_count = 0, diverged = 0;
  bool stopped = false;  // stopped early, by divergence or by Settings::stop_at_rho
  int epoch_count = 0;   // completed in this launch
  EpochSums epochs[kMaxEpochs];
};

// The job of one block of a launch, and the block's index among that job's blocks.
struct BlockTask {
  int job_index, block_index;
};

}  // namespace labelrank::cuda
