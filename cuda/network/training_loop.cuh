// The device loop over micro-batches that the general and the sharded training kernel share.
//
// A job is the training of one network by one or more blocks, and a micro-batch is the rows of one
// forward pass.
#pragma once

#include "network/device_job.hpp"
#include "thread_groups/barrier.cuh"

namespace labelrank::cuda {

// Copies an object from global to shared memory. All threads of the block must call it, and then
// synchronize before they read `destination`.
template <class T>
LABELRANK_DEVICE void copy_to_shared(const T& source, T& destination) {
  ThreadGroup::this_block().for_each(sizeof(T) / sizeof(int), [&](int i) {
    reinterpret_cast<int*>(&destination)[i] = reinterpret_cast<const int*>(&source)[i];
  });
}

// Runs up to status.micro_batch_count micro-batches. The job's one block with `writes_status`
// records the progress in `status`. `trainer` has these methods:
//   run_micro_batch(batch, next_batch, epoch_sums)  `next_batch` is null for the last one
//   flag_divergence(flag)                           sets *flag if a weight has diverged
// `queue` is in shared memory. BatchSchedule::get_micro_batch() takes thousands of cycles, so one
// warp computes a full queue in parallel.
template <class Trainer>
LABELRANK_DEVICE void run_training_loop(Trainer& trainer, const BatchSchedule& schedule,
                                        MicroBatchQueue& queue, MultiBlockBarrier& barrier,
                                        JobStatus& status, bool writes_status) {
  constexpr int kQueueSize = sizeof(MicroBatchQueue) / sizeof(MicroBatch);
  const Index first = status.next_micro_batch;
  const int max_count = status.micro_batch_count;
  int count = 0, epoch_count = 0, slot = kQueueSize - 1;
  bool stopped = false;
  for (; count < max_count && epoch_count < JobStatus::kMaxEpochs && !stopped; ++count, ++slot) {
    // The last entry serves only as `next_batch`, and is computed again as entry 0.
    if (slot == kQueueSize - 1) {
      __syncthreads();
      ThreadGroup::this_block().for_each(
          kQueueSize, [&](int i) { queue[i] = schedule.get_micro_batch(first + count + i); });
      __syncthreads();
      slot = 0;
    }
    EpochSums& sums = status.epochs[epoch_count];
    trainer.run_micro_batch(queue[slot], count + 1 < max_count ? &queue[slot + 1] : nullptr, sums);
    if (!queue[slot].ends_epoch) continue;
    trainer.flag_divergence(&status.diverged);
    barrier.sync();
    // __ldcg bypasses the L1 cache, because other blocks wrote these values.
    const RhoSum training{__ldcg(&sums.training.rho), __ldcg(&sums.training.weight)};
    stopped = __ldcg(&status.diverged) || training.get_mean() >= schedule.settings.stop_at_rho;
    ++epoch_count;
  }
  if (writes_status && threadIdx.x == 0) {
    status.next_micro_batch = first + count;
    status.epoch_count = epoch_count;
    status.stopped = stopped;
  }
}

}  // namespace labelrank::cuda
