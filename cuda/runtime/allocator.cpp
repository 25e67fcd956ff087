// The implementation of DeviceAllocator, and the memory pool of each device.
#include "runtime/allocator.hpp"

#include <map>
#include <mutex>

namespace labelrank::cuda {
namespace {

// Returns a private pool, so that its release threshold affects no other CUDA code in the process.
cudaMemPool_t get_memory_pool(int device) {
  static std::map<int, cudaMemPool_t> pools;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  cudaMemPool_t& pool = pools[device];
  if (!pool) {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.location.id = device;
    check_cuda(cudaMemPoolCreate(&pool, &properties));
    std::uint64_t retained_bytes = kMaxChunkBytes;
    check_cuda(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &retained_bytes));
  }
  return pool;
}

}  // namespace

void check_array_length(Index length) {
  if (length > Index{1} << 30) {
    throw OutOfMemory("An array on the GPU may have at most 2^30 elements, got " +
                      std::to_string(length) + ".");
  }
}

DeviceAllocator::~DeviceAllocator() {
  if (buffers_.empty()) return;
  // After an exception, queued work may still use the buffers.
  const cudaStream_t stream = context_.stream_->get();
  for (DeviceBuffer& buffer : buffers_) cudaFreeAsync(buffer.release(), stream);
  cudaStreamSynchronize(stream);
  context_.allocated_bytes_ -= bytes_;
}

void DeviceAllocator::allocate_workspace(const std::function<void(Arena&)>& assign_buffers) {
  Arena dry_run;
  assign_buffers(dry_run);
  check_array_length(dry_run.get_max_length());
  char* memory = allocate<char>(dry_run.get_bytes());
  context_.clear_async(memory, dry_run.get_bytes());
  Arena arena(memory);
  assign_buffers(arena);
}

int DeviceAllocator::allocate_chunk_workspace(
    Index max_rows, const std::function<void(Arena&, int)>& assign_buffers) {
  int rows = static_cast<int>(math::clamp(max_rows, Index{1}, Index{1} << 22));
  const auto assign_rows = [&](Arena& arena) { assign_buffers(arena, rows); };
  for (; rows > 1; rows = (rows + 1) / 2) {
    const Index bytes = measure_workspace(assign_rows);
    // A chunk may use at most half of the remaining memory budget.
    if (bytes <= kMaxChunkBytes && context_.has_free_bytes(2 * bytes)) break;
  }
  allocate_workspace(assign_rows);
  return rows;
}

void* DeviceAllocator::allocate_bytes(Index bytes) {
  if (!context_.has_free_bytes(bytes)) {
    throw OutOfMemory("The GPU is out of memory: an allocation of " +
                      std::to_string(bytes / 1000000 + 1) + " MB exceeds the " +
                      std::to_string(context_.get_free_bytes() / 1000000) +
                      " MB available to labelrank.");
  }
  void* memory = nullptr;
  check_cuda(cudaMallocFromPoolAsync(&memory, math::clamp_min(bytes, Index{1}),
                                     get_memory_pool(context_.device_), context_.stream_->get()));
  buffers_.push_back(DeviceBuffer(memory));
  context_.allocated_bytes_ += bytes;
  bytes_ += bytes;
  return memory;
}

}  // namespace labelrank::cuda
