// ImageLoader, which uploads training images: once if they fit in device memory, and otherwise as
// chunks in the order of the epoch's permutation.
#pragma once

#include "labelrank/image/schedule.hpp"
#include "runtime/allocator.hpp"

namespace labelrank::cuda {

// Training images in device memory, with their classes and sample weights.
struct DeviceImageView {
  std::uint16_t* images;
  std::int32_t* classes;
  float* weights;
  bool is_chunk;  // if false, the arrays hold the whole training set in its original order
  Index first;    // the index of a chunk's first image in the epoch's permutation

  // Returns the index into the arrays of the image in `row` of `batch`.
  LABELRANK_INLINE Index get_index(const image::Batch& batch, int row) const {
    return is_chunk ? batch.first + row - first : batch.get_image_index(row);
  }
};

class ImageLoader {
 public:
  // `data` must outlive the loader, and `max_rows` is the size of the largest batch.
  ImageLoader(DeviceContext& context, const image::LabeledImages& data, Index max_rows);

  // Returns a view that contains `batch`, uploading a chunk if necessary. Batches must be requested
  // in schedule order.
  const DeviceImageView& load_batch(const image::Batch& batch);

 private:
  void upload(const image::LabeledImages& samples);

  DeviceContext& context_;
  DeviceAllocator allocator_{context_};
  const image::LabeledImages& data_;
  Index capacity_;  // the number of images that the device arrays hold
  DeviceImageView view_{};
};

}  // namespace labelrank::cuda
