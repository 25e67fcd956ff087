// The implementation of DeviceContext and LaunchSizeTuner.
#include "runtime/device_context.hpp"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <utility>

namespace labelrank::cuda {
namespace {

using Clock = std::chrono::steady_clock;
// The target time between checks for cancellation, in seconds. It is also the target duration of
// the work between two synchronizations.
constexpr std::chrono::duration<double> kPollInterval{0.05};

// Returns LABELRANK_CUDA_MEMORY in bytes, or no value if the variable is unset or empty.
std::optional<double> read_memory_limit() {
  const char* text = std::getenv("LABELRANK_CUDA_MEMORY");
  if (!text || !*text) return {};
  char* end = nullptr;
  const double megabytes = std::strtod(text, &end);
  if (*end || !(megabytes > 0)) {
    throw std::invalid_argument(
        std::string("LABELRANK_CUDA_MEMORY must be a positive number of megabytes, got ") + text);
  }
  return megabytes * 1e6;
}

// Returns the device memory that one call may allocate.
Index query_budget_bytes() {
  std::size_t free_bytes = 0, total_bytes = 0;
  check_cuda(cudaMemGetInfo(&free_bytes, &total_bytes));
  const double usable_bytes = 0.9 * static_cast<double>(free_bytes);  // 10% is left for the driver
  return static_cast<Index>(std::min(usable_bytes, read_memory_limit().value_or(usable_bytes)));
}

}  // namespace

void DeviceContext::run(const Gpu& gpu, const std::function<void(DeviceContext&)>& task) {
  const auto run_on_this_thread = [&](std::function<void()> check_cancelled) {
    DeviceContext context(gpu.index, gpu.host.n_threads, std::move(check_cancelled));
    task(context);
    context.synchronize();
  };
  require_gpu(gpu.index);
  int current_device = 0;
  check_cuda(cudaGetDevice(&current_device));
  if (current_device != gpu.index) {
    // Use a temporary thread, because restoring this thread's device afterward would create a CUDA
    // context on an otherwise unused device.
    return run_tasks(1, gpu.host, [&](Index, const std::atomic<bool>& cancelled) {
      run_on_this_thread(make_cancellation_poll(cancelled));
    });
  }
  run_on_this_thread([&gpu, last_poll = Clock::now()]() mutable {
    if (!gpu.host.poll || Clock::now() - last_poll < kPollInterval / 2) return;
    gpu.host.poll();
    last_poll = Clock::now();
  });
}

void DeviceContext::run_workers(Index transfer_bytes, const WorkerFunction& task) {
  constexpr Index kMaxWorkers = 16, kMinBudgetPerWorker = Index{16} << 20;
  // Two workers overlap even on one core, since one waits for the device.
  Index count = std::min(
      {transfer_bytes / Stream::kPinnedBytes, kMaxWorkers, std::max<Index>(host_.n_threads, 2)});
  if (count > 1) count = std::min(count, get_free_bytes() / kMinBudgetPerWorker);
  if (count <= 1) return task(*this, 0, 1);

  synchronize();  // the workers' streams use this stream's allocations and results
  const Index worker_budget = get_free_bytes() / count;
  const int worker_count = static_cast<int>(count);
  run_tasks(count, {worker_count, check_cancelled_},
            [&](Index index, const std::atomic<bool>& cancelled) {
              DeviceContext worker(device_, 1, make_cancellation_poll(cancelled));
              worker.budget_bytes_ = worker_budget;
              task(worker, static_cast<int>(index), worker_count);
              worker.synchronize();
            });
}

DeviceContext::DeviceContext(int device, int n_threads, std::function<void()> check_cancelled)
    : device_(device), host_{n_threads, {}}, check_cancelled_(std::move(check_cancelled)) {
  check_cuda(cudaSetDevice(device));
  check_cuda(cudaDeviceGetAttribute(&n_multiprocessors_, cudaDevAttrMultiProcessorCount, device));
  check_cuda(
      cudaDeviceGetAttribute(&max_shared_bytes_, cudaDevAttrMaxSharedMemoryPerBlockOptin, device));
  stream_ = Stream::acquire(device);
}

Index DeviceContext::get_free_bytes() {
  if (!budget_bytes_) budget_bytes_ = query_budget_bytes();
  return *budget_bytes_ - allocated_bytes_;
}

bool DeviceContext::has_free_bytes(Index bytes) {
  // cudaMemGetInfo takes longer than predicting a few rows, so small calls skip the query.
  constexpr Index kSmallCallBytes = Index{4} << 20;
  if (allocated_bytes_ + bytes <= kSmallCallBytes && !read_memory_limit()) return true;
  return bytes <= get_free_bytes();
}

void DeviceContext::synchronize() {
  check_cuda(cudaStreamSynchronize(stream_->get()));
  check_cancelled_();
}

void LaunchSizeTuner::update_work_size() {
  constexpr double kMaxGrowth = 16, kMaxSize = 1e12;
  const auto now = Clock::now();
  const double growth = kPollInterval / (now - std::exchange(start_, now));
  work_size_ = std::clamp(work_size_ * std::min(growth, kMaxGrowth), 1.0, kMaxSize);
}

}  // namespace labelrank::cuda
