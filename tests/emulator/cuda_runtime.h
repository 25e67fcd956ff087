// A CPU implementation of the CUDA runtime functions and intrinsics that cuda/ uses. It replaces
// NVIDIA's header, so kernels and launches compile unchanged. It aborts on invalid launches, copies
// and barriers, whose behavior on a GPU would be undefined.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdlib>
#include <functional>
#include <utility>

#define CUDART_VERSION 13000
#define __CUDA_ARCH_LIST__ 750
#define __global__
#define __device__
#define __shared__
#define __forceinline__ inline
#define __launch_bounds__(...)

struct dim3 {
  dim3(unsigned x = 1, unsigned y = 1) : x(x), y(y) {}
  unsigned x, y;
};
extern dim3 threadIdx, blockIdx, blockDim, gridDim;

// `line` identifies the call site, so that the scheduler can detect threads at different barriers.
void __syncthreads(int line = __builtin_LINE());
void __syncwarp(int line = __builtin_LINE());
void __nanosleep(unsigned);
double __shfl_xor_sync(unsigned mask, double value, int offset, int line = __builtin_LINE());
inline float __shfl_xor_sync(unsigned mask, float value, int offset, int line = __builtin_LINE()) {
  return static_cast<float>(__shfl_xor_sync(mask, double{value}, offset, line));
}
template <class T>
T atomicAdd(T* address, T value) {
  return std::exchange(*address, *address + value);
}
inline unsigned atomicOr(unsigned* address, unsigned value) {
  return std::exchange(*address, *address | value);
}
inline unsigned atomicMax(unsigned* address, unsigned value) {
  return std::exchange(*address, std::max(*address, value));
}
template <class T>
T __ldcg(const T* address) {
  return *address;
}
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
inline long long __float2ll_rn(float x) { return std::llrint(x); }

// Returns whether the environment variable LABELRANK_EMULATOR_TF32 is set. If so, matrix products
// use mma_tf32(), which emulates a tensor-core instruction. Otherwise they use the scalar code for
// compute capability 7.5.
bool has_tf32();
void mma_tf32(const unsigned (&a)[4], const unsigned (&b)[2], float (&sums)[4],
              int line = __builtin_LINE());

inline float rsqrtf(float x) { return 1 / std::sqrt(x); }

enum cudaError_t {
  cudaSuccess,
  cudaErrorMemoryAllocation,
  cudaErrorInitializationError,
  cudaErrorStubLibrary,
  cudaErrorInsufficientDriver,
  cudaErrorNoDevice,
  cudaErrorNoKernelImageForDevice,
  cudaErrorUnsupportedPtxVersion
};
inline const char* cudaGetErrorName(cudaError_t) { return "an emulated error"; }
inline const char* cudaGetErrorString(cudaError_t) { return "no details"; }

// The emulated GPU is small and has an odd number of multiprocessors. Each enumerator's value is
// the value of that attribute.
enum cudaDeviceAttr {
  cudaDevAttrComputeCapabilityMajor = 8,
  cudaDevAttrComputeCapabilityMinor = 6,
  cudaDevAttrMultiProcessorCount = 5,
  cudaDevAttrMaxSharedMemoryPerBlockOptin = 99 * 1024
};

// Returns the number of resident blocks per multiprocessor, assuming 128 registers per thread.
inline int count_resident_blocks(int thread_count, std::size_t shared_bytes) {
  const std::size_t memory_limited_count =
      cudaDevAttrMaxSharedMemoryPerBlockOptin / (shared_bytes + 1);
  return std::clamp<int>(memory_limited_count, 1, 512 / thread_count);
}

struct cudaDeviceProp {
  const char* name = "CPU emulator";
  int major = cudaDevAttrComputeCapabilityMajor, minor = cudaDevAttrComputeCapabilityMinor;
  std::size_t totalGlobalMem = 1'000'000'000;
};

inline cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }
inline cudaError_t cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }
inline cudaError_t cudaSetDevice(int) { return cudaSuccess; }
inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  return *properties = {}, cudaSuccess;
}
inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  return *value = attribute, cudaSuccess;
}
template <class Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* count, Kernel*, int thread_count,
                                                          std::size_t shared_bytes) {
  return *count = count_resident_blocks(thread_count, shared_bytes), cudaSuccess;
}

using cudaStream_t = void*;
enum { cudaStreamNonBlocking, cudaHostAllocDefault };
inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t*, unsigned) { return cudaSuccess; }
cudaError_t cudaStreamSynchronize(cudaStream_t);

enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total);

using cudaMemPool_t = void*;
enum { cudaMemAllocationTypePinned, cudaMemLocationTypeDevice, cudaMemPoolAttrReleaseThreshold };
struct cudaMemPoolProps {
  int allocType;
  struct {
    int type, id;
  } location;
};
inline cudaError_t cudaMemPoolCreate(cudaMemPool_t*, const cudaMemPoolProps*) {
  return cudaSuccess;
}
inline cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, int, void*) { return cudaSuccess; }
cudaError_t cudaMallocFromPoolAsync(void** memory, std::size_t bytes, cudaMemPool_t, cudaStream_t);
cudaError_t cudaFree(void* memory);
inline cudaError_t cudaFreeAsync(void* memory, cudaStream_t) { return cudaFree(memory); }

inline cudaError_t cudaFreeHost(void* memory) { return std::free(memory), cudaSuccess; }
cudaError_t cudaHostAlloc(void** memory, std::size_t bytes, unsigned);
cudaError_t cudaMemcpyAsync(void* destination, const void* source, std::size_t, cudaMemcpyKind,
                            cudaStream_t);
cudaError_t cudaMemsetAsync(void* memory, int value, std::size_t bytes, cudaStream_t);

enum { cudaFuncAttributeMaxDynamicSharedMemorySize, cudaLaunchAttributeCooperative };
struct cudaLaunchAttribute {
  int id;
  struct {
    int cooperative;
  } val;
};
struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  std::size_t dynamicSmemBytes;
  cudaStream_t stream;
  cudaLaunchAttribute* attrs;
  unsigned numAttrs;
};

namespace emulator {
// Sets the maximum dynamic shared memory that launches of `kernel` may request.
void set_shared_memory_limit(const void* kernel, std::size_t bytes);
// Queues a launch of `kernel`, in which each GPU thread calls thread_function().
void launch(const void* kernel, const cudaLaunchConfig_t& config,
            std::function<void()> thread_function);
}  // namespace emulator

template <class Kernel>
cudaError_t cudaFuncSetAttribute(Kernel* kernel, int, int bytes) {
  emulator::set_shared_memory_limit(reinterpret_cast<const void*>(kernel), bytes);
  return cudaSuccess;
}

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               Arguments... arguments) {
  emulator::launch(reinterpret_cast<const void*>(kernel), *config, [=] { kernel(arguments...); });
  return cudaSuccess;
}
