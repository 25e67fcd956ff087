// MultiBlockBarrier, which synchronizes a subset of the blocks of a grid through an atomic counter.
#pragma once

#include <cuda/atomic>

#include "thread_groups/thread_group.cuh"

namespace labelrank::cuda {

// A barrier between `block_count` blocks, which also makes their writes visible to each other.
// `counter` must start at 0, and more than one block requires a cooperative launch.
class MultiBlockBarrier {
 public:
  LABELRANK_DEVICE MultiBlockBarrier(unsigned* counter, int block_count)
      : counter_(counter), block_count_(block_count) {}

  // All threads of each block must call arrive() and then wait(). Independent work between the two
  // calls hides the latency of the barrier.
  LABELRANK_DEVICE void arrive() {
    __syncthreads();
    expected_count_ += block_count_;
    if (threadIdx.x == 0 && block_count_ > 1) {
      Counter(*counter_).fetch_add(1, ::cuda::memory_order_release);
    }
  }

  LABELRANK_DEVICE void wait() const {
    if (block_count_ == 1) return;
    if (threadIdx.x == 0) {
      while (Counter(*counter_).load(::cuda::memory_order_acquire) < expected_count_) {
        __nanosleep(0);
      }
    }
    __syncthreads();
  }

  LABELRANK_DEVICE void sync() {
    arrive();
    wait();
  }

 private:
  using Counter = ::cuda::atomic_ref<unsigned, ::cuda::thread_scope_device>;

  unsigned* counter_;
  unsigned block_count_, expected_count_ = 0;
};

}  // namespace labelrank::cuda
