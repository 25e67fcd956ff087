// Dispatches a call to the CPU or CUDA back end. A build without CUDA gets stubs that raise
// RuntimeError when a GPU is requested.
#pragma once

#include <optional>

#include "execution.hpp"

#ifdef LABELRANK_WITH_CUDA
#include "labelrank/cuda.hpp"
#endif

namespace labelrank::bindings {

// The index of a CUDA device, or std::nullopt for the CPU.
using GpuIndex = std::optional<int>;

#ifdef LABELRANK_WITH_CUDA

using cuda::describe_gpus;
using cuda::require_gpu;
using cuda::WeightCache;

inline cuda::Gpu make_gpu_execution(int gpu_index, const Execution& host_execution,
                                    WeightCache* cache) {
  return {gpu_index, host_execution, cache};
}

#else

struct WeightCache {};

[[noreturn]] inline void require_gpu(int) {
  throw std::runtime_error(
      "This build of labelrank has no CUDA back end. Install the CUDA toolkit, version 12 or "
      "newer, and reinstall labelrank with LABELRANK_CUDA=ON, or use device='cpu'.");
}
inline std::vector<std::string> describe_gpus() { require_gpu(0); }
inline Execution make_gpu_execution(int gpu_index, const Execution&, WeightCache*) {
  require_gpu(gpu_index);
}

#endif

// Returns function(device), run as by run_without_gil(). `device` is a cuda::Gpu if `gpu` is set,
// and otherwise an Execution (the CPU thread count and cancellation poll), so overload resolution
// in `function` selects the back end. `cache` may be null, and keeps model weights in GPU memory
// between calls.
template <class Function>
auto run_on_device(GpuIndex gpu, int n_threads, Function function,
                   const std::function<void()>& report_progress = {},
                   WeightCache* cache = nullptr) {
  return run_without_gil(
      n_threads,
      [&](const Execution& execution) {
        return gpu ? function(make_gpu_execution(*gpu, execution, cache)) : function(execution);
      },
      report_progress);
}

}  // namespace labelrank::bindings
