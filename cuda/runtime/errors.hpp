// Conversion of CUDA error codes to exceptions whose messages state the cause and a remedy.
#pragma once

#include <cuda_runtime.h>

#include <new>
#include <string>

namespace labelrank::cuda {

// A std::bad_alloc whose message is `cause`, followed by advice on how to use less device memory.
class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(const std::string& cause);
  const char* what() const noexcept override { return message_.c_str(); }

 private:
  std::string message_;
};

// Throws OutOfMemory or std::runtime_error unless `error` is cudaSuccess.
void check_cuda(cudaError_t error);

}  // namespace labelrank::cuda
