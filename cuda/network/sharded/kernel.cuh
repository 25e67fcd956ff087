// The sharded training kernel, which partitions the hidden units of a network among blocks and
// keeps their weights in shared memory. Shards interact only through the scores, so a micro-batch
// needs one barrier between blocks and no gradient reduction.
//
// A shard is the hidden units of one block. A job is the training of one network, and a micro-batch
// is the rows of one forward pass. A table holds a piecewise linear function of one feature's
// quantile for each unit, and its gradient is accumulated as a histogram over the table's bins.
#pragma once

#include <cuda_pipeline.h>

#include "network/sharded/passes.cuh"
#include "network/sharded/update.cuh"
#include "network/training_loop.cuh"

namespace labelrank::cuda {

// The trainer that run_training_loop() calls in the sharded kernel.
class ShardTrainer {
 public:
  LABELRANK_DEVICE ShardTrainer(const Shard& shard, MultiBlockBarrier& barrier,
                                Index first_micro_batch)
      : shard_(shard),
        barrier_(barrier),
        score_buffer_(static_cast<int>(first_micro_batch % ShardedJob::kScoreBufferCount)) {}

  LABELRANK_DEVICE void run_micro_batch(const MicroBatch& batch, const MicroBatch* next_batch,
                                        EpochSums& sums) {
    const ShardPasses passes(shard_, batch);
    const ShardUpdate update(shard_, batch);
    const Objective objective(
        job_, batch,
        {shard_.get_rows(), shard_.get_label_matrix(layout_.scores),
         shard_.get_label_matrix(layout_.grad_scores), Shard::get_array<int>(layout_.slots),
         Shard::get_array<int>(layout_.known_counts)});
    const bool has_tables = job_.net.n_tables() > 0;

    if (!has_started_) {
      compute_row_indices(batch);
      __syncthreads();
      prefetch_rows(batch);
    }
    if (layout_.masked_weights != layout_.weights && (batch.starts_batch || !has_started_)) {
      __syncthreads();
      update.compute_masked_weights();
    }
    has_started_ = true;
    __pipeline_wait_prior(0);
    __syncthreads();

    if (threadIdx.x == 0) shard_.header.max_gradient_bits = 0;
    if (job_.has_label_groups()) objective.shuffle_labels(shard_.block.reverse_warps());
    passes.forward_hidden();
    __syncthreads();

    unsigned long long* score_sums = rotate_score_buffers();
    passes.forward_output(score_sums);
    barrier_.arrive();
    if (next_batch) compute_row_indices(*next_batch);
    barrier_.wait();
    if (score_sums) {
      passes.load_scores(score_sums);
      __syncthreads();
    }

    // Every shard needs the loss gradient of all rows, but computes Spearman's rho only for its
    // range of rows.
    if (batch.training) objective.compute_grad_scores(shard_.block);
    const int rows_per_shard = ceil_div(batch.row_count, job_.block_count);
    objective.accumulate_rho(shard_.block.reverse_warps(),
                             math::clamp_max(shard_.index * rows_per_shard, batch.row_count),
                             math::clamp_max((shard_.index + 1) * rows_per_shard, batch.row_count),
                             sums);
    __syncthreads();

    if (batch.training) {
      passes.backward_hidden();
      __syncthreads();
      passes.add_dense_gradient();
      passes.add_bias_gradient();
      if (has_tables) update.accumulate_histogram();
      __syncthreads();
    }
    if (next_batch) prefetch_rows(*next_batch);
    if (batch.ends_batch) {
      update.update_dense();
      if (has_tables) update.update_tables();
    } else if (batch.training && has_tables) {
      update.flush_histogram();
    }
  }

  LABELRANK_DEVICE void flag_divergence(unsigned* flag) const {
    __syncthreads();
    cuda::flag_divergence(shard_.block, Shard::get_array(layout_.weights), layout_.parameter_count,
                          flag);
  }

 private:
  // Writes the index into the device data of each row of `batch` to layout_.row_indices.
  LABELRANK_DEVICE void compute_row_indices(const MicroBatch& batch) {
    int* indices = Shard::get_array<int>(layout_.row_indices);
    // Start at the last warp, because the first warp polls the barrier.
    shard_.block.reverse_warps().for_each(batch.row_count, [&](int row) {
      indices[row] = shard_.header.data.get_row_index(batch, chunk_row_, row);
    });
    chunk_row_ += batch.row_count;
  }

  // Starts an asynchronous copy of the rows in layout_.row_indices to shared memory.
  LABELRANK_DEVICE void prefetch_rows(const MicroBatch& batch) const {
    constexpr int kLanesPerRow = 4;
    const DeviceDataView data = shard_.header.data;
    const DeviceMatrixView rows = shard_.get_rows();
    const int* indices = Shard::get_array<int>(layout_.row_indices);
    const int width = job_.row_format.width;
    shard_.block.for_each(batch.row_count, kLanesPerRow, [&](int row, int lane) {
      const float* source = data.values + indices[row] * data.stride;
      for (int column = 4 * lane; column < width; column += 4 * kLanesPerRow) {
        __pipeline_memcpy_async(&rows(row, column), source + column, sizeof(Float4));
      }
    });
    __pipeline_commit();
  }

  // Returns the global memory buffer in which the shards sum the current micro-batch's scores, and
  // zeroes the next buffer. Returns null if the job has one shard.
  LABELRANK_DEVICE unsigned long long* rotate_score_buffers() {
    if (job_.block_count == 1) return nullptr;
    const int count = job_.get_score_count();
    unsigned long long* current = job_.score_sums + score_buffer_ * count;
    score_buffer_ = (score_buffer_ + 1) % ShardedJob::kScoreBufferCount;
    const ThreadGroup& block = shard_.block;
    const ThreadGroup all_shards{shard_.index * block.count + block.index,
                                 job_.block_count * block.count};
    all_shards.for_each(count, [&](int i) { job_.score_sums[score_buffer_ * count + i] = 0; });
    return current;
  }

  const Shard& shard_;
  const ShardedJob& job_ = shard_.job;
  const ShardLayout& layout_ = shard_.layout;
  MultiBlockBarrier& barrier_;
  int score_buffer_, chunk_row_ = 0;
  bool has_started_ = false;
};

// Runs up to micro_batch_count micro-batches of each job, with one shard per block. Updates the
// job's weights, moments and status in place. Every status must have barrier_count == 0. The result
// does not depend on the block size or on the order in which blocks run.
// Launch: the grid is one-dimensional, and tasks[blockIdx.x] gives the index into `jobs` and
// `statuses`, and the shard. Each job needs block_count tasks. Requires a multiple of 32 threads
// per block up to kMaxShardThreads, the largest layout.get_shared_bytes() of the jobs as dynamic
// shared memory, and a cooperative launch if any job has several shards.
__global__ void __launch_bounds__(kMaxShardThreads)
    train_sharded(const ShardedJob* jobs, JobStatus* statuses, const BlockTask* tasks) {
  const BlockTask task = tasks[blockIdx.x];
  JobStatus& status = statuses[task.job_index];
  if (status.micro_batch_count == 0) return;
  ThreadGroup::this_block().for_each(jobs[task.job_index].layout.size / 4,
                                     [](int i) { shared_memory[i] = {}; });
  __syncthreads();
  ShardHeader& header = get_shared_storage<ShardHeader>();
  copy_to_shared(jobs[task.job_index], header.job);
  copy_to_shared(status.data, header.data);
  __syncthreads();

  const Shard shard(task.block_index);
  shard.for_each_saved_value([](Float4& shared, const Float4& global) { shared = global; });
  MultiBlockBarrier barrier(&status.barrier_count, header.job.block_count);
  ShardTrainer trainer(shard, barrier, status.next_micro_batch);
  run_training_loop(trainer, header.job.schedule, header.queue, barrier, status, shard.index == 0);
  __pipeline_wait_prior(0);
  __syncthreads();
  shard.for_each_saved_value([](const Float4& shared, Float4& global) { global = shared; });
}

}  // namespace labelrank::cuda
