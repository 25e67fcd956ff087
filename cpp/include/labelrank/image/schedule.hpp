// Preference Net's training loop, batches and data augmentation. The CPU and CUDA back ends share
// this code, so a seed gives the same batches and random numbers on both.
//
// Preference Net is an image classifier that sums the scores of several branches. A branch
// correlates its kernels (filters) with an image, pools the correlations, standardizes them with
// running centers and scales, and feeds them to a network.
#pragma once

#include "labelrank/image/preference_net.hpp"
#include "labelrank/network/schedule.hpp"

namespace labelrank::image {

// A translation and an optional horizontal flip, as a mapping from output to source coordinates.
// Coordinates outside the image are clamped, which replicates the edge pixels.
struct Augmentation {
  Index shift_y, shift_x;
  bool flip;

  LABELRANK_INLINE Index get_source_row(Index y, Shape shape) const {
    return math::clamp(y + shift_y, Index{0}, shape.height - 1);
  }
  LABELRANK_INLINE Index get_source_column(Index x, Shape shape) const {
    return math::clamp((flip ? shape.width - 1 - x : x) + shift_x, Index{0}, shape.width - 1);
  }
};

// The images, optimizer steps and random streams of one training step. A `row` argument is an index
// into the batch, in [0, n_rows).
struct Batch {
  enum Stream : std::uint32_t { kImageOrder, kAugmentation, kBranches };
  enum BranchStream : std::uint32_t { kMapDropout, kUnitDropout };

  // Returns the index in the training set of the image in `row`.
  LABELRANK_INLINE Index get_image_index(Index row) const {
    return order(static_cast<std::uint32_t>(first + row));
  }

  // Returns the random augmentation of the image in `row`.
  LABELRANK_INLINE Augmentation get_augmentation(const ScanSettings& scan, int row) const {
    const math::Random random = streams.get_stream(kAugmentation).fork(row);
    const auto sample_shift = [&](int axis) {
      return Index{random.uniform_int(2 * scan.shift + 1, axis)} - scan.shift;
    };
    return {sample_shift(0), sample_shift(1), scan.flip && random.uniform_int(2, 2)};
  }

  // Returns the generator for dropout of one row's pooled features. Its counter is the input index.
  LABELRANK_INLINE math::Random get_map_dropout_rng(int branch, int row) const {
    return streams.get_stream(kBranches).fork(branch).fork(kMapDropout).fork(row);
  }

  // Returns the generator for dropout of hidden units in one tile of network::kTileRows rows.
  LABELRANK_INLINE math::Random get_unit_dropout_rng(int branch, int tile) const {
    return streams.get_stream(kBranches).fork(branch).fork(kUnitDropout).fork(tile);
  }

  // Returns this batch's weight in the running centers and scales, which average about 1024 images.
  LABELRANK_INLINE float get_stats_momentum() const {
    return math::clamp_max(n_rows / 1024.0f, 1.0f);
  }

  math::RandomPermutation order;  // the epoch's permutation of the training set
  Index first;                    // the index into `order` of the batch's first image
  int n_rows;
  int n_kernel_rows;  // the kernels' gradient uses only the rows in [0, n_kernel_rows)
  network::RandomStreams streams;
  math::OptimizerStep step, kernel_step;  // for the networks' weights, and for the kernels
};

// What a trainer reports at the end of an epoch.
struct EpochStats {
  Index correct_count;  // the number of correctly classified training images
  bool diverged;
};

// Runs settings.n_epochs epochs over `n_images` images, and stops early on divergence. The back end
// supplies a `trainer` with these methods:
//   initialize_statistics(batch)  sets the centers and scales from the first batch
//   train(batch)                  runs one optimizer step
//   end_epoch()                   returns the epoch's EpochStats
//   store_parameters()            copies the trained parameters to the caller's arrays
template <class Trainer>
TrainingResult run_epochs(Trainer&& trainer, Index n_images, const network::Settings& settings,
                          const ScanSettings& scan,
                          std::atomic<std::int64_t>& trained_image_count) {
  const network::BatchPartition batches(n_images, settings);
  network::RandomStreams streams{settings.seed, 0};
  TrainingResult result;
  for (int epoch = 0; epoch < settings.n_epochs && !result.diverged; ++epoch) {
    const math::RandomPermutation order(static_cast<std::uint32_t>(n_images),
                                        streams.get_stream(Batch::kImageOrder));
    for (Index index = 0; index < batches.count; ++index, ++streams.n_steps) {
      const Index first = batches.get_start(index);
      const auto n_rows = static_cast<int>(batches.get_start(index + 1) - first);
      const network::LearningRateSchedule schedule(settings, batches, epoch, index);
      const Batch batch{.order = order,
                        .first = first,
                        .n_rows = n_rows,
                        .n_kernel_rows = math::clamp_max(n_rows, scan.kernel_batch),
                        .streams = streams,
                        .step = schedule.make_step(streams.n_steps),
                        .kernel_step = schedule.make_step(streams.n_steps, scan.kernel_rate, 0)};
      if (scan.standardize && streams.n_steps == 0) trainer.initialize_statistics(batch);
      trainer.train(batch);
      trained_image_count += n_rows;
    }
    const EpochStats stats = trainer.end_epoch();
    result.accuracy.push_back(static_cast<float>(stats.correct_count) / n_images);
    result.diverged = stats.diverged;
  }
  trainer.store_parameters();
  return result;
}

}  // namespace labelrank::image
