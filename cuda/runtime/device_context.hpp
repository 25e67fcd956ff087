// DeviceContext, which holds the device, stream and memory budget of one library call, and
// LaunchSizeTuner, which limits the duration of kernel launches.
#pragma once

#include <chrono>
#include <optional>

#include "labelrank/cuda.hpp"
#include "runtime/stream.hpp"

namespace labelrank::cuda {

constexpr int kWarpSize = 32;
constexpr int kBlockThreads = 256;  // the default number of threads per block

struct LaunchConfig {
  dim3 blocks;
  int threads = kBlockThreads;  // per block
  Index shared_bytes = 0;       // of dynamic shared memory per block
  bool cooperative = false;     // all blocks are resident at once, so they may wait for each other
};

class DeviceContext {
 public:
  // Creates a context for `gpu`, calls task(context) and synchronizes. The calling thread's current
  // device does not change.
  static void run(const Gpu& gpu, const std::function<void(DeviceContext&)>& task);

  // Calls task(context, worker_index, worker_count) on a number of host threads that grows with
  // `transfer_bytes`. Each worker has a separate stream and an equal fraction of the memory budget,
  // so one worker's copies overlap with another's kernels and host code.
  using WorkerFunction = std::function<void(DeviceContext&, int worker_index, int worker_count)>;
  void run_workers(Index transfer_bytes, const WorkerFunction& task);

  DeviceContext(const DeviceContext&) = delete;

  int n_multiprocessors() const { return n_multiprocessors_; }
  Index max_shared_bytes() const { return max_shared_bytes_; }  // per block
  const Execution& host() const { return host_; }
  // Returns at least `bytes` of page-locked host memory. A later call may invalidate the pointer.
  char* get_pinned_buffer(Index bytes) { return stream_->get_pinned_buffer(bytes); }

  // Returns the unallocated part of the memory budget, which is 90% of the free device memory at
  // the first query, limited by LABELRANK_CUDA_MEMORY.
  Index get_free_bytes();
  bool has_free_bytes(Index bytes);

  // Returns the number of blocks of `kernel` that can be resident on the device at once.
  template <class Kernel>
  int get_max_active_blocks(Kernel* kernel, int threads, Index shared_bytes) const {
    raise_shared_memory_limit(kernel, shared_bytes);
    int count = 0;
    check_cuda(
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&count, kernel, threads, shared_bytes));
    return count * n_multiprocessors_;
  }

  // Launches and copies are asynchronous: they run in stream order, and are complete only after
  // synchronize(). `count` is in elements, not bytes.

  template <class... Parameters, class... Arguments>
  void launch(void (*kernel)(Parameters...), const LaunchConfig& launch_config,
              Arguments... arguments) {
    raise_shared_memory_limit(kernel, launch_config.shared_bytes);
    cudaLaunchAttribute cooperative{};
    cooperative.id = cudaLaunchAttributeCooperative;
    cooperative.val.cooperative = 1;
    cudaLaunchConfig_t config{};
    config.gridDim = launch_config.blocks;
    config.blockDim = dim3(launch_config.threads);
    config.dynamicSmemBytes = launch_config.shared_bytes;
    config.stream = stream_->get();
    config.attrs = &cooperative;
    config.numAttrs = launch_config.cooperative ? 1 : 0;
    check_cuda(cudaLaunchKernelEx(&config, kernel, arguments...));
  }

  template <class T>
  void upload_async(const T* source, Index count, T* destination) {
    check_cuda(cudaMemcpyAsync(destination, source, count * sizeof(T), cudaMemcpyHostToDevice,
                               stream_->get()));
  }
  // Synchronizes, so that the caller may free `source`.
  template <class T>
  void upload(const T* source, Index count, T* destination) {
    upload_async(source, count, destination);
    synchronize();
  }
  template <class T>
  void download_async(const T* source, Index count, T* destination) {
    check_cuda(cudaMemcpyAsync(destination, source, count * sizeof(T), cudaMemcpyDeviceToHost,
                               stream_->get()));
  }
  template <class T>
  void clear_async(T* values, Index count) {
    check_cuda(cudaMemsetAsync(values, 0, count * sizeof(T), stream_->get()));
  }

  // Waits for all queued work. Throws if that work failed or the call was cancelled.
  void synchronize();

 private:
  friend class DeviceAllocator;
  DeviceContext(int device, int n_threads, std::function<void()> check_cancelled);

  template <class Kernel>
  void raise_shared_memory_limit(Kernel* kernel, Index bytes) const {
    constexpr Index kDefaultLimit = 48 * 1024;
    if (bytes <= kDefaultLimit) return;
    // The limit is process-wide, so use the maximum: a concurrent call then cannot lower it.
    check_cuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                    max_shared_bytes_));
  }

  const int device_;
  const Execution host_;
  const std::function<void()> check_cancelled_;
  int n_multiprocessors_ = 0, max_shared_bytes_ = 0;
  std::optional<Index> budget_bytes_;  // queried on first use
  Index allocated_bytes_ = 0;
  Stream::Handle stream_;
};

// Scales the work between two synchronizations to about 50 ms: long enough to keep the device busy,
// and short enough for Ctrl-C, progress updates and the display driver's watchdog timer. The caller
// chooses the unit of work.
class LaunchSizeTuner {
 public:
  explicit LaunchSizeTuner(double initial_size) : work_size_(initial_size) {}
  double get_work_size() const { return work_size_; }
  // Rescales the work size by the time elapsed since the previous update or the construction.
  void update_work_size();

 private:
  double work_size_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace labelrank::cuda
