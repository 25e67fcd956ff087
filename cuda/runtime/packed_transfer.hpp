// PackedTransfer, which copies many host arrays to or from one device buffer. It packs them into
// chunks of page-locked memory, so the number of copies depends only on the total size.
#pragma once

#include "runtime/device_context.hpp"

namespace labelrank::cuda {

class PackedTransfer {
 public:
  // add_rows() and add_array() append a segment and return its byte offset in the device buffer, a
  // multiple of 16. The host data is not accessed until upload() or download().

  // pack(begin, end, destination) writes the rows in [begin, end) to `destination`. It may be
  // called concurrently. A segment with this callback can only be uploaded.
  using PackRows = std::function<void(Index begin, Index end, char* destination)>;
  Index add_rows(Index row_count, Index row_bytes, PackRows pack);

  template <class T>
  Index add_array(T* values, Index count) {
    return add_segment({count, sizeof(T), {}, const_cast<std::remove_const_t<T>*>(values)});
  }

  // Returns the required size of the device buffer.
  Index get_bytes() const { return bytes_; }

  // Copies all segments to `device_buffer`, and synchronizes.
  void upload(DeviceContext& context, char* device_buffer) const;
  // Copies `device_buffer` to the host arrays, which must not be const, and synchronizes.
  void download(DeviceContext& context, const char* device_buffer) const;

 private:
  struct Segment {
    Index row_count, row_bytes;
    PackRows pack;
    void* array;
  };
  // The rows in [begin, end) of the segment with index `segment`, at byte `offset` in their chunk.
  struct Slice {
    Index segment, begin, end, offset;
  };
  // A byte range of the device buffer that is transferred in one copy.
  struct Chunk {
    Index offset, bytes;
    std::vector<Slice> slices;
  };

  Index add_segment(Segment);
  void for_each_chunk(DeviceContext&,
                      const std::function<void(DeviceContext&, const Chunk&, char* pinned)>&) const;

  std::vector<Segment> segments_;
  std::vector<Chunk> chunks_;
  Index bytes_ = 0;
};

}  // namespace labelrank::cuda
