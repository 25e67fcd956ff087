// The interface of the emulator's thread scheduler, and its assertion function.
#pragma once

#include <cstdio>
#include <cstdlib>

#include "cuda_runtime.h"

namespace emulator {

constexpr int kPoisonByte = 0xff;  // fills uninitialized memory, so that floats read as NaN

inline void abort_unless(bool condition, const char* message) {
  if (condition) return;
  std::fprintf(stderr, "CUDA emulator: %s\n", message);
  std::abort();
}

// Calls thread_function() once per thread of the launch, with threadIdx and blockIdx set.
void run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& thread_function);

}  // namespace emulator
