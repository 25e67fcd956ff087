// Preference Net prediction on a GPU, in chunks of images that fit in device memory.
//
// Preference Net is an image classifier that sums the scores of its branches. A branch correlates
// filters of one size (scan kernels) with each window of an image, pools the correlations, and
// scores the classes with a one-hidden-layer network.
#include <algorithm>

#include "image/feature_maps.hpp"
#include "network/ensemble.hpp"

namespace labelrank::cuda {

void predict(const std::vector<image::Branch>& branches, image::EqualizedImages images,
             Matrix<double> scores, const Gpu& gpu) {
  std::vector<network::EnsembleMember> members;
  for (const image::Branch& branch : branches)
    members.push_back({branch.architecture, branch.weights});
  DeviceContext::run(gpu, [&](DeviceContext& context) {
    FeatureMaps maps(context, branches, images.shape);
    const auto weights = get_device_weights(context, gpu, members);
    Ensemble ensemble(context, members, *weights);
    DeviceAllocator allocator(context);
    const int max_rows =
        allocator.allocate_chunk_workspace(images.count, [&](Arena& arena, int rows) {
          maps.assign_buffers(arena, rows, 0);
          ensemble.assign_buffers(arena, rows);
        });
    maps.upload_descriptors();
    ensemble.upload_descriptors([&](Index branch) { return maps[branch].inputs; });

    for (Index first = 0; first < images.count; first += max_rows) {
      const auto rows = static_cast<int>(std::min<Index>(max_rows, images.count - first));
      context.upload(images[first], rows * images.shape.size(), maps.images());
      maps.compute_features(rows, 0);
      ensemble.compute_scores({scores[first], rows, scores.cols});
    }
  });
}

}  // namespace labelrank::cuda
