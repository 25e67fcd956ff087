// The implementation of Stream, and the idle streams of each device.
#include "runtime/stream.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

namespace labelrank::cuda {
namespace {

// Streams are never destroyed, because CUDA may shut down before static destructors run.
std::map<int, std::vector<Stream*>> idle_streams;
std::mutex idle_mutex;

}  // namespace

Stream::Stream(int device) : device_(device) {
  check_cuda(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
}

Stream::Handle Stream::acquire(int device) {
  const std::lock_guard lock(idle_mutex);
  std::vector<Stream*>& idle = idle_streams[device];
  if (idle.empty()) return Handle(new Stream(device));
  Handle stream(idle.back());
  idle.pop_back();
  return stream;
}

void Stream::Release::operator()(Stream* stream) const {
  cudaStreamSynchronize(stream->stream_);
  const std::lock_guard lock(idle_mutex);
  idle_streams[stream->device_].push_back(stream);
}

char* Stream::get_pinned_buffer(Index bytes) {
  if (bytes > pinned_bytes_) {
    pinned_bytes_ = 0;
    if (pinned_) check_cuda(cudaFreeHost(std::exchange(pinned_, nullptr)));
    bytes = std::max(bytes, kPinnedBytes);
    check_cuda(cudaHostAlloc(&pinned_, bytes, cudaHostAllocDefault));
    pinned_bytes_ = bytes;
  }
  return static_cast<char*>(pinned_);
}

}  // namespace labelrank::cuda
