// The stages of one shard's forward and backward pass. The block must synchronize between stages.
//
// A shard is the range of hidden units that one block keeps in shared memory. A micro-batch is the
// rows of one forward pass. A ramp table is a piecewise linear function of one feature's quantile
// for each hidden unit.
#pragma once

#include "network/objective.cuh"
#include "network/sharded/shard.cuh"
#include "thread_groups/block_gemm.cuh"

namespace labelrank::cuda {

class ShardPasses {
 public:
  LABELRANK_DEVICE ShardPasses(const Shard& shard, const MicroBatch& batch)
      : shard_(shard),
        batch_(batch),
        row_count_(batch.row_count),
        weights_(batch.training ? layout_.masked_weights : layout_.weights) {}

  // Writes the shard's activations to `hidden` and their derivatives to `grad_hidden`.
  LABELRANK_DEVICE void forward_hidden() const {
    const DeviceMatrixView inputs = shard_.get_inputs();
    const DeviceMatrixView hidden = shard_.get_unit_matrix(layout_.hidden);
    const DeviceMatrixView grad_hidden = shard_.get_unit_matrix(layout_.grad_hidden);
    const float dropout = batch_.training ? job_.schedule.settings.dropout : 0;
    block_gemm(shard_.block, view_rows(inputs), view_columns(shard_.get_input_layer(weights_)),
               {row_count_, shard_.unit_count, job_.net.n_inputs}, job_.precision,
               [&](int, int row, int unit, Float4 sums) {
                 if (const int table_count = job_.net.n_tables()) {
                   const RampTables tables{Shard::get_array(weights_ + layout_.table_offset + unit),
                                           layout_.unit_count, layout_.bin_stride, table_count,
                                           job_.net.n_bins};
                   sums += tables.interpolate(&inputs(row, job_.net.n_inputs), row);
                 }
                 math::ActivationResult<Float4> units = job_.activation(sums);
                 if (dropout > 0) {
                   const Index tile = batch_.first + (row & -kTileRows);
                   apply_unit_dropout({dropout, batch_.streams.get_unit_dropout_rng(tile)}, row,
                                      shard_.first_unit + unit, units);
                 }
                 hidden.float4(row, unit) = units.value;
                 grad_hidden.float4(row, unit) = units.derivative;
               });
  }

  // Atomically adds the shard's partial scores to `score_sums`, in fixed point. If `score_sums` is
  // null, the job has one shard, and the scores are stored in shared memory.
  LABELRANK_DEVICE void forward_output(unsigned long long* score_sums) const {
    const DeviceMatrixView scores = shard_.get_label_matrix(layout_.scores);
    float* biases = Shard::get_array(weights_ + layout_.bias_offset);  // 0 except in shard 0
    const int label_count = job_.net.n_labels, max_rows = layout_.max_rows;
    block_gemm(shard_.block, view_rows(shard_.get_unit_matrix(layout_.hidden)),
               view_rows(shard_.get_output_layer(weights_)),
               {row_count_, label_count, shard_.unit_count}, job_.precision,
               [&](int, int row, int label, Float4 sums) {
                 sums += float4_at(biases + label);
                 if (!score_sums) {
                   scores.float4(row, label) = sums;
                   return;
                 }
#pragma unroll
                 for (int i = 0; i < 4; ++i) {
                   if (label + i >= label_count) break;
                   atomicAdd(score_sums + (label + i) * max_rows + row, to_fixed_point(sums[i]));
                 }
               });
  }

  // Converts the complete `score_sums` to float and stores them in shared memory.
  LABELRANK_DEVICE void load_scores(const unsigned long long* score_sums) const {
    const DeviceMatrixView scores = shard_.get_label_matrix(layout_.scores);
    const int label_count = job_.net.n_labels, max_rows = layout_.max_rows;
    // A thread loads eight labels, so that the latencies of the loads overlap.
    shard_.block.for_each(ceil_div(label_count, 8), row_count_, [&](int label_block, int row) {
      Float4 values[2];
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const int label = 8 * label_block + i;
        values[i / 4][i % 4] =
            from_fixed_point(label < label_count ? __ldcg(score_sums + label * max_rows + row) : 0);
      }
      scores.float4(row, 8 * label_block) = values[0];
      if (8 * label_block + 4 < label_count) scores.float4(row, 8 * label_block + 4) = values[1];
    });
  }

  // Multiplies the derivatives in `grad_hidden` by the backpropagated `grad_scores`. If the network
  // has ramp tables, also raises max_gradient_bits to the largest resulting magnitude.
  LABELRANK_DEVICE void backward_hidden() const {
    const DeviceMatrixView grad_hidden = shard_.get_unit_matrix(layout_.grad_hidden);
    float max_gradient = 0;
    block_gemm(shard_.block, view_rows(shard_.get_label_matrix(layout_.grad_scores)),
               view_columns(shard_.get_output_layer(weights_)),
               {row_count_, shard_.unit_count, job_.net.n_labels}, job_.precision,
               [&](int, int row, int unit, Float4 sums) {
                 const Float4 gradients =
                     (grad_hidden.float4(row, unit) * sums).zero_from(shard_.unit_count - unit);
                 grad_hidden.float4(row, unit) = gradients;
                 for (const float gradient : gradients.values)
                   max_gradient = fmaxf(max_gradient, fabsf(gradient));
               });
    if (job_.net.n_tables() == 0) return;
    const unsigned bits = __builtin_bit_cast(unsigned, warp_max(max_gradient));
    if (shard_.block.lane() == 0) atomicMax(&shard_.header.max_gradient_bits, bits);
  }

  // Accumulates the gradient of the input and output weights over the batch's micro-batches.
  LABELRANK_DEVICE void add_dense_gradient() const {
    const DeviceMatrixView grad_scores = shard_.get_label_matrix(layout_.grad_scores);
    const bool is_first = batch_.starts_batch;
// Without unrolling, one inlined block_gemm serves both layers, which halves the code size.
#pragma unroll 1
    for (int layer = 0; layer < 2; ++layer) {
      const DeviceMatrixView gradient = layer == 0 ? shard_.get_input_layer(layout_.gradient)
                                                   : shard_.get_output_layer(layout_.gradient);
      block_gemm(
          layer == 0 ? shard_.block : shard_.block.reverse_warps(),
          view_columns(layer == 0 ? shard_.get_inputs() : grad_scores),
          view_columns(shard_.get_unit_matrix(layer == 0 ? layout_.grad_hidden : layout_.hidden)),
          {layer == 0 ? job_.net.n_inputs : job_.net.n_labels, shard_.unit_count, row_count_,
           layout_.split_count},
          job_.precision, [&](int split, int row, int unit, Float4 sums) {
            Float4& total = float4_at(&gradient(row, unit) + split * layout_.table_offset);
            total = is_first ? sums : sums += total;
          });
    }
  }

  // Accumulates the gradient of the output biases, which belong to shard 0.
  LABELRANK_DEVICE void add_bias_gradient() const {
    if (shard_.index > 0) return;
    float* gradient = Shard::get_array(layout_.gradient + layout_.bias_offset);
    shard_.block.warp_for_each(job_.net.n_labels, [&](int label) {
      const float sum =
          warp_sum_column(shard_.get_label_matrix(layout_.grad_scores), row_count_, label);
      if (shard_.block.lane() == 0)
        gradient[label] = batch_.starts_batch ? sum : gradient[label] + sum;
    });
  }

 private:
  const Shard& shard_;
  const ShardedJob& job_ = shard_.job;
  const ShardLayout& layout_ = shard_.layout;
  const MicroBatch& batch_;
  const int row_count_, weights_;  // weights_ is an offset into shared memory
};

}  // namespace labelrank::cuda
