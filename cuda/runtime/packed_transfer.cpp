// The implementation of PackedTransfer.
//
// A segment is one host array or sequence of rows. A chunk is the byte range of one copy, and holds
// at most Stream::kPinnedBytes unless a single row is larger.
#include "runtime/packed_transfer.hpp"

#include <algorithm>
#include <cstring>

namespace labelrank::cuda {

Index PackedTransfer::add_rows(Index row_count, Index row_bytes, PackRows pack) {
  return add_segment({row_count, row_bytes, std::move(pack), nullptr});
}

Index PackedTransfer::add_segment(Segment segment) {
  const Index offset = bytes_ = (bytes_ + 15) / 16 * 16;
  for (Index row = 0; row < segment.row_count;) {
    const auto count_fitting_rows = [&] {
      return (chunks_.back().offset + Stream::kPinnedBytes - bytes_) / segment.row_bytes;
    };
    if (chunks_.empty() || count_fitting_rows() < 1) chunks_.push_back({bytes_, 0, {}});
    const Index count = std::clamp<Index>(count_fitting_rows(), 1, segment.row_count - row);
    Chunk& chunk = chunks_.back();
    chunk.slices.push_back({std::ssize(segments_), row, row + count, bytes_ - chunk.offset});
    row += count;
    bytes_ += count * segment.row_bytes;
    chunk.bytes = bytes_ - chunk.offset;
  }
  segments_.push_back(std::move(segment));
  return offset;
}

void PackedTransfer::for_each_chunk(
    DeviceContext& context,
    const std::function<void(DeviceContext&, const Chunk&, char*)>& copy) const {
  context.run_workers(bytes_, [&](DeviceContext& worker, int worker_index, int worker_count) {
    for (std::size_t i = worker_index; i < chunks_.size(); i += worker_count) {
      copy(worker, chunks_[i], worker.get_pinned_buffer(chunks_[i].bytes));
    }
  });
}

void PackedTransfer::upload(DeviceContext& context, char* device_buffer) const {
  for_each_chunk(context, [&](DeviceContext& worker, const Chunk& chunk, char* pinned) {
    for (const auto& [index, begin, end, offset] : chunk.slices) {
      const Segment& segment = segments_[index];
      if (segment.pack) {
        segment.pack(begin, end, pinned + offset);
      } else {
        std::memcpy(pinned + offset, static_cast<char*>(segment.array) + begin * segment.row_bytes,
                    (end - begin) * segment.row_bytes);
      }
    }
    worker.upload(pinned, chunk.bytes, device_buffer + chunk.offset);
  });
}

void PackedTransfer::download(DeviceContext& context, const char* device_buffer) const {
  for_each_chunk(context, [&](DeviceContext& worker, const Chunk& chunk, char* pinned) {
    worker.download_async(device_buffer + chunk.offset, chunk.bytes, pinned);
    worker.synchronize();
    for (const auto& [index, begin, end, offset] : chunk.slices) {
      const Segment& segment = segments_[index];
      std::memcpy(static_cast<char*>(segment.array) + begin * segment.row_bytes, pinned + offset,
                  (end - begin) * segment.row_bytes);
    }
  });
}

}  // namespace labelrank::cuda
