// The general training kernel, which trains networks of any size in global memory. The blocks of a
// job synchronize after each stage of a step.
//
// A job is the training of one network. A micro-batch is the rows of one forward pass: a part of a
// training batch, or of the validation rows. A tile is kTileRows of those rows. A ramp table is a
// piecewise linear function of one feature's quantile for each hidden unit.
#pragma once

#include "network/general/job.hpp"
#include "network/objective.cuh"
#include "network/passes.cuh"
#include "network/training_loop.cuh"
#include "network/update.cuh"
#include "thread_groups/multi_block_group.cuh"

namespace labelrank::cuda {

// The layout of a block's dynamic shared memory.
struct GeneralSharedStorage {
  TileStorage tiles;  // must be the first member
  GeneralJob job;
  DeviceDataView data;
  MicroBatchQueue queue;
};

// The trainer that run_training_loop() calls in the general kernel.
class GeneralTrainer {
 public:
  LABELRANK_DEVICE GeneralTrainer(int block_index, MultiBlockBarrier& barrier)
      : group_(MultiBlockGroup::make_group(block_index, job_.block_count)), barrier_(barrier) {}

  LABELRANK_DEVICE void run_micro_batch(const MicroBatch& batch, const MicroBatch*,
                                        EpochSums& sums) {
    const Layers& layers = job_.layers;
    const Objective objective(
        job_, batch, {job_.rows, layers.scores, layers.grad_scores, job_.slots, job_.known_counts});
    float* weights =
        batch.training && job_.masked_weights ? job_.masked_weights : job_.state.weights;
    const int row_count = batch.row_count;

    gather_rows(batch);
    if (batch.starts_batch && job_.masked_weights)
      apply_weight_dropout(batch, job_.state.weights, weights);
    barrier_.sync();
    if (job_.has_label_groups()) objective.shuffle_labels(group_.reverse_ranks());
    forward_hidden(group_, layers, weights, row_count,
                   batch.training ? job_.schedule.settings.dropout : 0, [&](int tile) {
                     return batch.streams.get_unit_dropout_rng(batch.first + tile * kTileRows);
                   });
    barrier_.sync();
    forward_output(group_, layers, weights, row_count);
    barrier_.sync();
    if (batch.training) objective.compute_grad_scores(group_);
    objective.accumulate_rho(group_.reverse_ranks(), 0, row_count, sums);
    barrier_.sync();
    if (!batch.training) return;
    backward_hidden(group_, layers, weights, row_count);
    barrier_.sync();
    add_gradient(group_, layers, row_count, job_.state.gradient);
    barrier_.sync();
    if (batch.ends_batch) update_weights(batch);
  }

  LABELRANK_DEVICE void flag_divergence(unsigned* flag) const {
    cuda::flag_divergence(group_, job_.state.weights, job_.get_weight_count(), flag);
  }

 private:
  // Copies the rows of `batch` to job_.rows.
  LABELRANK_DEVICE void gather_rows(const MicroBatch& batch) {
    const DeviceDataView& data = get_shared_storage<GeneralSharedStorage>().data;
    group_.for_each_float4(batch.row_count, job_.row_format.width, [&](int row, int column) {
      const float* source = data.values + data.get_row_index(batch, chunk_row_, row) * data.stride;
      job_.rows.float4(row, column) = *reinterpret_cast<const Float4*>(source + column);
    });
    chunk_row_ += batch.row_count;
  }

  LABELRANK_DEVICE void apply_weight_dropout(const MicroBatch& batch, float* source,
                                             float* destination) const {
    apply_dropout(group_,
                  {job_.schedule.settings.weight_dropout, batch.streams.get_weight_dropout_rng()},
                  source, destination, job_.get_weight_count());
  }

  LABELRANK_DEVICE void update_weights(const MicroBatch& batch) {
    const network::Settings& settings = job_.schedule.settings;
    if (job_.masked_weights) {
      apply_weight_dropout(batch, job_.state.gradient, job_.state.gradient);
      barrier_.sync();
    }
    if (job_.net.n_tables() > 0) {
      update_tables(group_, job_.net, network::make_ramp_step(settings, batch.step), job_.state);
      barrier_.sync();
    }
    update_dense(group_, job_.net, settings, batch.step, job_.state);
    barrier_.sync();
  }

  const GeneralJob& job_ = get_shared_storage<GeneralSharedStorage>().job;
  const MultiBlockGroup group_;
  MultiBlockBarrier& barrier_;
  int chunk_row_ = 0;  // the row count of this launch's earlier micro-batches
};

// Runs up to micro_batch_count micro-batches of each job. Updates the job's weights, moments and
// status in place. Every status must have barrier_count == 0.
// Launch: the grid is one-dimensional, and tasks[blockIdx.x] gives the index into `jobs` and
// `statuses`. Each job needs block_count tasks. Requires kBlockThreads threads per block,
// sizeof(GeneralSharedStorage) bytes of dynamic shared memory, and a cooperative launch if any job
// has several blocks.
__global__ void __launch_bounds__(kBlockThreads, 2)
    train_general(const GeneralJob* jobs, JobStatus* statuses, const BlockTask* tasks) {
  const BlockTask task = tasks[blockIdx.x];
  JobStatus& status = statuses[task.job_index];
  if (status.micro_batch_count == 0) return;
  GeneralSharedStorage& shared = get_shared_storage<GeneralSharedStorage>();
  copy_to_shared(jobs[task.job_index], shared.job);
  copy_to_shared(status.data, shared.data);
  __syncthreads();
  MultiBlockBarrier barrier(&status.barrier_count, shared.job.block_count);
  GeneralTrainer trainer(task.block_index, barrier);
  run_training_loop(trainer, shared.job.schedule, shared.queue, barrier, status,
                    task.block_index == 0);
}

}  // namespace labelrank::cuda
