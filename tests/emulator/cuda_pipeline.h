// A replacement for NVIDIA's header of asynchronous copies to shared memory. A copy is deferred
// until __pipeline_wait_prior(), the latest point at which a GPU may complete it.
#pragma once

#include <cstddef>

void __pipeline_memcpy_async(void* destination, const void* source, std::size_t bytes);
inline void __pipeline_commit() {}
void __pipeline_wait_prior(int);
