// The emulated device's memory and work queue. New memory is filled with NaN, and a host access to
// it causes a segmentation fault. Launches and copies are deferred until the next synchronization,
// memset or free, so a missing synchronization gives a wrong result.
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <cstring>
#include <map>
#include <mutex>
#include <vector>

#include "grid.hpp"

namespace emulator {
namespace {

constexpr std::size_t kGuardBytes = 4096;

struct Device {
  ~Device() { abort_unless(allocations.empty(), "device memory was never freed"); }

  // Returns whether [memory, memory + bytes) lies within one device allocation.
  bool contains_range(const void* memory, std::size_t bytes) const {
    const char* first = static_cast<const char*>(memory);
    auto array = allocations.upper_bound(const_cast<char*>(first));
    return array != allocations.begin() && (--array, first + bytes <= array->first + array->second);
  }

  void enqueue(std::function<void()> operation) { queue.push_back(std::move(operation)); }

  // Runs the queued operations. Device memory is accessible only while they run.
  void flush() {
    for (const auto& [memory, bytes] : allocations) mprotect(memory, bytes, PROT_READ | PROT_WRITE);
    for (const auto& operation : queue) operation();
    for (const auto& [memory, bytes] : allocations) mprotect(memory, bytes, PROT_NONE);
    queue.clear();
  }

  std::mutex mutex;
  std::map<char*, std::size_t> allocations;  // address to size in bytes
  std::size_t free_bytes = cudaDeviceProp().totalGlobalMem;
  std::vector<std::function<void()>> queue;
  std::map<const void*, std::size_t> shared_memory_limits;  // kernel to bytes
} device;

}  // namespace

void set_shared_memory_limit(const void* kernel, std::size_t bytes) {
  const std::lock_guard lock(device.mutex);
  abort_unless(bytes <= cudaDevAttrMaxSharedMemoryPerBlockOptin,
               "the requested shared memory exceeds the device's maximum per block");
  device.shared_memory_limits[kernel] = bytes;
}

void launch(const void* kernel, const cudaLaunchConfig_t& config,
            std::function<void()> thread_function) {
  const std::lock_guard lock(device.mutex);
  const std::size_t limit = device.shared_memory_limits.emplace(kernel, 48 * 1024).first->second;
  abort_unless(config.dynamicSmemBytes <= limit,
               "dynamicSmemBytes exceeds the kernel's shared memory limit");
  device.enqueue([config, thread_function] { run_grid(config, thread_function); });
}

}  // namespace emulator

using namespace emulator;

cudaError_t cudaStreamSynchronize(cudaStream_t) {
  const std::lock_guard lock(device.mutex);
  return device.flush(), cudaSuccess;
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  const std::lock_guard lock(device.mutex);
  return *free = device.free_bytes, *total = cudaDeviceProp().totalGlobalMem, cudaSuccess;
}

cudaError_t cudaMallocFromPoolAsync(void** memory, std::size_t bytes, cudaMemPool_t, cudaStream_t) {
  const std::lock_guard lock(device.mutex);
  if (bytes > device.free_bytes) return cudaErrorMemoryAllocation;
  *memory = mmap(nullptr, bytes + kGuardBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
                 -1, 0);
  char* array = static_cast<char*>(std::memset(*memory, kPoisonByte, bytes));
  ASAN_POISON_MEMORY_REGION(array + bytes, kGuardBytes);
  mprotect(array, bytes, PROT_NONE);
  device.free_bytes -= device.allocations[array] = bytes;
  return cudaSuccess;
}

cudaError_t cudaFree(void* memory) {
  const std::lock_guard lock(device.mutex);
  device.flush();
  const auto array = device.allocations.extract(static_cast<char*>(memory));
  abort_unless(!array.empty(), "cudaFree got a pointer that is not a device allocation");
  ASAN_UNPOISON_MEMORY_REGION(memory, array.mapped() + kGuardBytes);
  munmap(memory, array.mapped() + kGuardBytes);
  return device.free_bytes += array.mapped(), cudaSuccess;
}

cudaError_t cudaHostAlloc(void** memory, std::size_t bytes, unsigned) {
  return *memory = std::memset(std::malloc(bytes), kPoisonByte, bytes), cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* destination, const void* source, std::size_t bytes,
                            cudaMemcpyKind kind, cudaStream_t) {
  if (bytes == 0) return cudaSuccess;
  const std::lock_guard lock(device.mutex);
  const bool is_upload = kind == cudaMemcpyHostToDevice;
  abort_unless(device.contains_range(destination, bytes) == is_upload &&
                   device.contains_range(source, bytes) != is_upload,
               "cudaMemcpyAsync has the wrong direction or exceeds a device allocation");
  device.enqueue([=] { std::memcpy(destination, source, bytes); });
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* memory, int value, std::size_t bytes, cudaStream_t) {
  const std::lock_guard lock(device.mutex);
  abort_unless(device.contains_range(memory, bytes), "cudaMemsetAsync exceeds a device allocation");
  device.enqueue([=] { std::memset(memory, value, bytes); });
  // Run it now, before an Arena poisons the red zones between its arrays.
  return device.flush(), cudaSuccess;
}
