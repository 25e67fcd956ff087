// A pool of CUDA streams, each with a page-locked host buffer. Both are slow to create, so a
// process reuses them.
#pragma once

#include <memory>

#include "labelrank/matrix.hpp"
#include "runtime/errors.hpp"

namespace labelrank::cuda {

class Stream {
 public:
  // The minimum size of the page-locked buffer. Callers size their chunks to it.
  static constexpr Index kPinnedBytes = Index{2} << 20;

  // Synchronizes a stream and returns it to the pool.
  struct Release {
    void operator()(Stream*) const;
  };
  using Handle = std::unique_ptr<Stream, Release>;

  // Returns an idle or new stream of `device`, which must be the calling thread's current device.
  static Handle acquire(int device);

  cudaStream_t get() const { return stream_; }

  // Returns at least `bytes` of page-locked memory. Growing the buffer invalidates earlier results.
  char* get_pinned_buffer(Index bytes);

 private:
  explicit Stream(int device);

  const int device_;
  cudaStream_t stream_ = nullptr;
  void* pinned_ = nullptr;
  Index pinned_bytes_ = 0;
};

}  // namespace labelrank::cuda
