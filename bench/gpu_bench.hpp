// Selects the device of the GPU benchmarks.
#pragma once

#include <benchmark/benchmark.h>

#include <optional>
#include <stdexcept>
#include <thread>

#include "labelrank/cuda.hpp"

// Returns GPU 0, or marks the benchmark as skipped if it is not available.
inline std::optional<labelrank::cuda::Gpu> find_gpu(benchmark::State& state) {
  try {
    labelrank::cuda::require_gpu(0);
  } catch (const std::runtime_error& cause) {
    state.SkipWithError(cause.what());
    return {};
  }
  return labelrank::cuda::Gpu{0, {static_cast<int>(std::thread::hardware_concurrency()), {}}};
}
