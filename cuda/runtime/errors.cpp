// The messages for CUDA errors.
#include "runtime/errors.hpp"

#include <stdexcept>

namespace labelrank::cuda {
namespace {

// Returns the cause of `error` and a remedy, without a final period.
std::string describe_error(cudaError_t error) {
  switch (error) {
    case cudaErrorStubLibrary:
    case cudaErrorInsufficientDriver:
      return "The NVIDIA driver is missing, or too old for CUDA " +
             std::to_string(CUDART_VERSION / 1000) +
             ". Install a current driver (a container also needs access to the GPU)";
    case cudaErrorNoDevice:
      return "The NVIDIA driver finds no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES";
    case cudaErrorInitializationError:
      return "CUDA initialization failed, which happens in a process forked after CUDA was used. "
             "Start workers with the 'spawn' method";
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorUnsupportedPtxVersion:
      return "This build of labelrank has no code for this GPU. Reinstall it with CUDAARCHS=native";
    default:
      return std::string("CUDA failed with ") + cudaGetErrorName(error) + " (" +
             cudaGetErrorString(error) + "). Try again in a new process";
  }
}

}  // namespace

OutOfMemory::OutOfMemory(const std::string& cause)
    : message_(cause +
               " Lower batch_size or the size of the model, free the GPU's memory, or use "
               "device='cpu'.") {}

void check_cuda(cudaError_t error) {
  if (error == cudaSuccess) return;
  if (error == cudaErrorMemoryAllocation) throw OutOfMemory("The GPU is out of memory.");
  throw std::runtime_error(describe_error(error) + ", or use device='cpu'.");
}

}  // namespace labelrank::cuda
