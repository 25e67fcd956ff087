// The host code of Preference Net training. A step is a sequence of kernel launches, and the host
// queues several steps before it synchronizes.
//
// Preference Net is an image classifier that sums the scores of its branches. A branch correlates
// filters of one size (scan kernels) with each window of an image, pools the correlations, and
// scores the classes with a one-hidden-layer network. A row is one image of the batch, and the
// kernel rows are the first rows, from which the gradient of the scan kernels is estimated.
#include <algorithm>
#include <optional>

#include "image/train.cuh"

namespace labelrank::cuda {
namespace {

// The CUDA implementation of the trainer interface of image::run_epochs().
class Trainer {
 public:
  Trainer(DeviceContext& context, const image::LabeledImages& data,
          const std::vector<image::Branch>& branches, const network::Settings& settings,
          const image::ScanSettings& scan)
      : context_(context),
        branches_(branches),
        shape_(data.images.shape),
        maps_(context, branches, shape_),
        training_{settings, scan, math::Staircase<float>(settings.output_staircase)} {
    const auto max_rows =
        static_cast<int>(network::BatchPartition(data.images.count, settings).get_max_rows());
    for (const image::Branch& branch : branches) {
      DeviceBranch device_branch{Layers(branch.architecture, settings.straight_through_hidden)};
      device_branch.state.weights =
          allocator_.copy_to_device(branch.weights, branch.architecture.size());
      device_branches_.push_back(device_branch);
    }
    allocator_.allocate_workspace([&](Arena& arena) { assign_buffers(arena, max_rows); });
    maps_.upload_descriptors();
    training_.n_branches = static_cast<int>(device_branches_.size());
    training_.branches = allocator_.copy_to_device(device_branches_);
    loader_.emplace(context, data, max_rows);  // last, because it uses the remaining memory
  }

  void initialize_statistics(const Batch& batch) {
    compute_batch_features(batch);
    launch_per_branch(update_feature_stats, batch.n_rows, 1.0f);
  }

  void train(const Batch& batch) {
    const DeviceImageView source = compute_batch_features(batch);
    if (training_.scan.dropout > 0) launch_per_branch(apply_input_dropout, batch);
    launch_per_branch(forward_branch_hidden, batch);
    launch_per_branch(forward_branch_output, batch);
    launch_grid_stride(context_, compute_class_loss_gradient, 1, training_, batch, source);
    launch_per_branch(backward_branch_hidden, batch);
    launch_per_branch(compute_branch_gradients, batch);
    launch_per_branch(update_networks_and_unpool, batch);
    launch_per_branch(compute_kernel_gradients, batch);
    launch_per_branch(update_scan_kernels, batch);
    if (training_.scan.standardize)
      launch_per_branch(update_feature_stats, batch.n_rows, batch.get_stats_momentum());
    if (++queued_step_count_ < tuner_.get_work_size()) return;
    context_.synchronize();
    tuner_.update_work_size();
    queued_step_count_ = 0;
  }

  image::EpochStats end_epoch() {
    launch_per_branch(detect_divergence);
    EpochCounters counters{};
    context_.download_async(training_.counters, 1, &counters);
    context_.clear_async(training_.counters, 1);
    context_.synchronize();
    return {counters.correct_count, counters.diverged != 0};
  }

  void store_parameters() {
    for (std::size_t b = 0; b < branches_.size(); ++b) {
      const image::Branch& branch = branches_[b];
      const BranchMaps& maps = maps_[b];
      context_.download_async(device_branches_[b].state.weights, branch.architecture.size(),
                              branch.weights);
      context_.download_async(maps.kernels, maps.n_kernels * maps.n_pixels, branch.kernels);
      context_.download_async(maps.centers, maps.n_kernels, branch.centers);
      context_.download_async(maps.scales, maps.n_kernels, branch.scales);
    }
    context_.synchronize();
  }

 private:
  void assign_buffers(Arena& arena, int rows) {
    const Index kernel_rows = std::min(rows, training_.scan.kernel_batch);
    maps_.assign_buffers(arena, rows, static_cast<int>(kernel_rows));
    for (DeviceMatrixView* view : {&training_.scores, &training_.targets, &training_.grad_scores}) {
      *view = DeviceMatrixView::allocate(arena, rows, branches_[0].architecture.n_labels);
    }
    training_.counters = arena.allocate<EpochCounters>(1);
    const auto allocate_state = [&](float* weights, Index size) {
      return OptimizerState{weights, arena.allocate<float>(size), arena.allocate<float>(size),
                            arena.allocate<float>(size)};
    };
    for (std::size_t b = 0; b < device_branches_.size(); ++b) {
      DeviceBranch& device_branch = device_branches_[b];
      const BranchMaps& maps = device_branch.maps = maps_[b];
      Layers& layers = device_branch.layers;
      layers.assign_buffers(arena, rows, true);
      layers.inputs = training_.scan.dropout > 0
                          ? DeviceMatrixView::allocate(arena, rows, layers.net.n_inputs)
                          : maps.inputs;
      layers.grad_scores = training_.grad_scores;
      device_branch.state = allocate_state(device_branch.state.weights, layers.net.size());
      device_branch.kernel_state =
          allocate_state(maps.kernels, Index{maps.n_kernels} * maps.n_pixels);
      device_branch.grad_inputs =
          DeviceMatrixView::allocate(arena, kernel_rows, layers.net.n_inputs);
      device_branch.grad_cells =
          DeviceMatrixView::allocate(arena, kernel_rows * maps.n_cells, maps.n_kernels);
      device_branch.grad_kernel_ranks =
          DeviceMatrixView::allocate(arena, kernel_rows * maps.n_kernels, maps.n_pixels);
    }
  }

  // Launches kernel(training_, arguments...) with one grid row per branch.
  template <class Kernel, class... Arguments>
  void launch_per_branch(Kernel* kernel, Arguments... arguments) {
    launch_grid_stride(context_, kernel, training_.n_branches, training_, arguments...);
  }

  // Loads and augments the images of `batch`, computes their features and returns their view.
  DeviceImageView compute_batch_features(const Batch& batch) {
    const DeviceImageView& source = loader_->load_batch(batch);
    launch_grid_stride(context_, augment_images, 1, training_, batch, source, shape_,
                       maps_.images());
    maps_.compute_features(batch.n_rows, batch.n_kernel_rows);
    return source;
  }

  DeviceContext& context_;
  DeviceAllocator allocator_{context_};
  const std::vector<image::Branch>& branches_;
  const Shape shape_;
  FeatureMaps maps_;
  TrainingState training_;
  std::vector<DeviceBranch> device_branches_;
  std::optional<ImageLoader> loader_;
  LaunchSizeTuner tuner_{1};  // counts steps per synchronization
  Index queued_step_count_ = 0;
};

}  // namespace

image::TrainingResult train(const image::LabeledImages& data,
                            const std::vector<image::Branch>& branches,
                            const network::Settings& settings, const image::ScanSettings& scan,
                            const Gpu& gpu, std::atomic<std::int64_t>& trained_image_count) {
  image::TrainingResult result;
  DeviceContext::run(gpu, [&](DeviceContext& context) {
    result = image::run_epochs(Trainer(context, data, branches, settings, scan), data.images.count,
                               settings, scan, trained_image_count);
  });
  return result;
}

}  // namespace labelrank::cuda
