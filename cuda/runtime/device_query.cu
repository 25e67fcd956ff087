// Lists the GPUs and checks their compute capability. This is a .cu file because only nvcc defines
// __CUDA_ARCH_LIST__, the architectures that the build targets.
#include <algorithm>
#include <stdexcept>

#include "labelrank/cuda.hpp"
#include "runtime/errors.hpp"

namespace labelrank::cuda {
namespace {

int count_gpus() {
  int count = 0;
  check_cuda(cudaGetDeviceCount(&count));
  return count;
}

}  // namespace

std::vector<std::string> describe_gpus() {
  std::vector<std::string> descriptions;
  for (int index = 0; index < count_gpus(); ++index) {
    cudaDeviceProp properties;
    check_cuda(cudaGetDeviceProperties(&properties, index));
    descriptions.push_back(std::string(properties.name) + " (sm_" +
                           std::to_string(10 * properties.major + properties.minor) + ", " +
                           std::to_string(properties.totalGlobalMem / 1000000) + " MB)");
  }
  return descriptions;
}

void require_gpu(int index) {
  if (const int count = count_gpus(); index < 0 || index >= count) {
    throw std::runtime_error("There is no GPU cuda:" + std::to_string(index) +
                             ". The device count is " + std::to_string(count) +
                             ", and indices start at 0; `labelrank info` lists the devices.");
  }
  int major = 0, minor = 0;
  check_cuda(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, index));
  check_cuda(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, index));
  // __CUDA_ARCH_LIST__ encodes compute capability 7.5 as 750.
  if (100 * major + 10 * minor < std::min({__CUDA_ARCH_LIST__})) {
    check_cuda(cudaErrorNoKernelImageForDevice);
  }
}

}  // namespace labelrank::cuda
