// DeviceAllocator, which owns device memory and enforces the memory budget of a DeviceContext.
#pragma once

#include <memory>

#include "runtime/arena.hpp"
#include "runtime/device_context.hpp"

namespace labelrank::cuda {

// The maximum size of a chunk, for input that is uploaded and processed in parts.
constexpr Index kMaxChunkBytes = Index{256} << 20;

// Returns the size of a chunk: half of the remaining memory budget, up to kMaxChunkBytes.
inline Index get_chunk_bytes(DeviceContext& context) {
  return math::clamp_max(context.get_free_bytes() / 2, kMaxChunkBytes);
}

// Ignores the result of cudaFree, because a destructor cannot throw.
struct FreeDeviceMemory {
  void operator()(void* memory) const { cudaFree(memory); }
};
using DeviceBuffer = std::unique_ptr<void, FreeDeviceMemory>;

// Allocates device memory, and frees it in the destructor after the queued work has finished.
// Memory comes from a pool, so repeated calls are cheap. Throws OutOfMemory if an allocation fails
// or exceeds the budget.
class DeviceAllocator {
 public:
  explicit DeviceAllocator(DeviceContext& context) : context_(context) {}
  DeviceAllocator(const DeviceAllocator&) = delete;
  ~DeviceAllocator();

  // Allocates one zeroed buffer for all arrays that assign_buffers(arena) requests. The callback
  // runs twice: first to measure the size, and then to assign the pointers.
  void allocate_workspace(const std::function<void(Arena&)>& assign_buffers);

  // Like allocate_workspace(), for arrays whose size depends on a row count. Halves `max_rows`
  // until the workspace fits in a chunk, and returns the resulting row count, which is at least 1.
  int allocate_chunk_workspace(Index max_rows,
                               const std::function<void(Arena&, int rows)>& assign_buffers);

  // Returns an uninitialized device array of `count` elements.
  template <class T>
  T* allocate(Index count) {
    return static_cast<T*>(allocate_bytes(count * sizeof(T)));
  }

  // Returns a device copy of a host array. Synchronizes, so the caller may free `values`.
  template <class T>
  T* copy_to_device(const T* values, Index count) {
    T* copy = allocate<T>(count);
    context_.upload(values, count, copy);
    return copy;
  }
  template <class T>
  T* copy_to_device(const std::vector<T>& values) {
    return copy_to_device(values.data(), std::ssize(values));
  }

  // Transfers all allocations to the caller. They still count toward the budget of the context.
  std::vector<DeviceBuffer> release_buffers() {
    bytes_ = 0;
    return std::move(buffers_);
  }

 private:
  void* allocate_bytes(Index bytes);

  DeviceContext& context_;
  std::vector<DeviceBuffer> buffers_;
  Index bytes_ = 0;
};

// Throws OutOfMemory if `length` exceeds 2^30, because kernels index their arrays with an int.
void check_array_length(Index length);

}  // namespace labelrank::cuda
