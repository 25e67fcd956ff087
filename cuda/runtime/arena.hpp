// Arena, a bump allocator that partitions one memory buffer into aligned arrays.
#pragma once

#include "labelrank/math/elementwise.hpp"
#include "labelrank/matrix.hpp"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace labelrank::cuda {

class Arena {
 public:
  // If `memory` is null, allocate() returns null and only accumulates the required size.
  LABELRANK_INLINE explicit Arena(void* memory = nullptr) : memory_(static_cast<char*>(memory)) {}

  template <class T>
  LABELRANK_INLINE T* allocate(Index count) {
    char* array = memory_ ? memory_ + bytes_ : nullptr;
    const Index size = count * static_cast<Index>(sizeof(T));
    bytes_ += (size + kAlignment - 1) / kAlignment * kAlignment;
    max_length_ = math::clamp_min(count, max_length_);
#ifdef __SANITIZE_ADDRESS__
    bytes_ += kAlignment;  // a red zone, in which AddressSanitizer detects overruns
    if (array) ASAN_POISON_MEMORY_REGION(array + size, memory_ + bytes_ - (array + size));
#endif
    return reinterpret_cast<T*>(array);
  }

  Index get_bytes() const { return bytes_; }
  Index get_max_length() const { return max_length_; }  // of any one array, in elements

 private:
  static constexpr Index kAlignment = 128;  // a cache line
  char* memory_;
  Index bytes_ = 0, max_length_ = 0;
};

// Returns the number of bytes that assign_buffers(arena) allocates.
template <class AssignBuffers>
Index measure_workspace(AssignBuffers assign_buffers) {
  Arena arena;
  assign_buffers(arena);
  return arena.get_bytes();
}

}  // namespace labelrank::cuda
