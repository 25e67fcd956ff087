// The implementation of ImageLoader.
#include "image/image_loader.hpp"

#include <algorithm>

namespace labelrank::cuda {

ImageLoader::ImageLoader(DeviceContext& context, const image::LabeledImages& data, Index max_rows)
    : context_(context), data_(data), capacity_(data.images.count) {
  const Index n_pixels = data.images.shape.size();
  const Index bytes_per_image =
      n_pixels * sizeof(std::uint16_t) + sizeof(std::int32_t) + sizeof(float);
  view_.is_chunk = !context.has_free_bytes(capacity_ * bytes_per_image);
  if (view_.is_chunk) capacity_ = std::max(max_rows, get_chunk_bytes(context) / bytes_per_image);
  view_.images = allocator_.allocate<std::uint16_t>(capacity_ * n_pixels);
  view_.classes = allocator_.allocate<std::int32_t>(capacity_);
  view_.weights = allocator_.allocate<float>(capacity_);
  if (!view_.is_chunk) upload(data);
}

const DeviceImageView& ImageLoader::load_batch(const image::Batch& batch) {
  // A new epoch has a new permutation, so its first batch always needs an upload.
  const bool is_resident = batch.first > 0 && batch.first + batch.n_rows <= view_.first + capacity_;
  if (!view_.is_chunk || is_resident) return view_;

  const Index count = std::min(capacity_, data_.images.count - batch.first);
  const Index n_pixels = data_.images.shape.size();
  std::vector<std::uint16_t> images(count * n_pixels);
  std::vector<std::int32_t> classes(count);
  std::vector<float> weights(count);
  parallel_for_rows(count, n_pixels, context_.host(), [&](Index row, Index end) {
    for (; row < end; ++row) {
      const Index image_index = batch.get_image_index(row);
      std::copy_n(data_.images[image_index], n_pixels, &images[row * n_pixels]);
      classes[row] = data_.classes[image_index];
      weights[row] = data_.weights[image_index];
    }
  });
  upload({{images.data(), count, data_.images.shape}, classes, weights});
  view_.first = batch.first;
  return view_;
}

void ImageLoader::upload(const image::LabeledImages& samples) {
  const Index count = samples.images.count;
  context_.upload(samples.images.data, count * samples.images.shape.size(), view_.images);
  context_.upload(samples.classes.data(), count, view_.classes);
  context_.upload(samples.weights.data(), count, view_.weights);
}

}  // namespace labelrank::cuda
