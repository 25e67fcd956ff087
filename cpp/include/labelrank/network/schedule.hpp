// Batch boundaries, learning rates and random streams of training. The CPU and CUDA back ends share
// this code, so a seed gives the same batches and random numbers on both.
//
// The discount is the weight, in [0, 1], of the pairwise loss's bounded, outlier-resistant term. A
// panel is a block of kPanelWidth hidden units.
#pragma once

#include "labelrank/math/optimizer.hpp"
#include "labelrank/math/random.hpp"
#include "labelrank/matrix.hpp"
#include "labelrank/network/settings.hpp"

namespace labelrank::network {

// A batch is split into tiles of at most this many rows, with separate random streams.
constexpr int kTileRows = 64;

// Partitions an epoch's n_rows >= 1 rows into `count` batches of at most settings.batch_size rows.
// Their sizes differ by at most 1, which avoids a small last batch with a noisy gradient.
struct BatchPartition {
  LABELRANK_INLINE BatchPartition(Index n_rows, const Settings& settings)
      : n_rows(n_rows), count((n_rows - 1) / settings.batch_size + 1) {}

  // Returns the index of the first row of `batch`, or n_rows if `batch` equals `count`.
  LABELRANK_INLINE Index get_start(Index batch) const { return batch * n_rows / count; }

  // Returns the size of the largest batch.
  LABELRANK_INLINE Index get_max_rows() const { return (n_rows - 1) / count + 1; }

  Index n_rows, count;
};

// The learning rate and the pairwise loss's discount at one batch of one epoch. Both are constant
// unless settings.anneal is true. `settings` must outlive this object.
class LearningRateSchedule {
 public:
  LABELRANK_INLINE LearningRateSchedule(const Settings& settings, const BatchPartition& batches,
                                        int epoch, Index batch)
      : settings_(settings),
        progress_(static_cast<float>((epoch + (batch + 0.5) / batches.count) / settings.n_epochs)) {
  }

  LABELRANK_INLINE float get_discount() const {
    return settings_.discount * (settings_.anneal ? math::get_discount_factor(progress_) : 1);
  }

  // Returns the optimizer step that follows `n_steps` completed steps, with the peak rate
  // `learning_rate` annealed.
  LABELRANK_INLINE math::OptimizerStep make_step(std::int64_t n_steps, float learning_rate,
                                                 float weight_decay) const {
    const float factor = settings_.anneal ? math::get_learning_rate_factor(progress_) : 1;
    return math::make_optimizer_step(settings_.adaptive, learning_rate * factor, weight_decay,
                                     n_steps + 1);
  }

  // Returns that step for settings.learning_rate and settings.weight_decay.
  LABELRANK_INLINE math::OptimizerStep make_step(std::int64_t n_steps) const {
    return make_step(n_steps, settings_.learning_rate, settings_.weight_decay);
  }

 private:
  const Settings& settings_;
  float progress_;  // the completed fraction of training, at the middle of the batch
};

// A dropout probability and the generator of its mask.
struct Dropout {
  float rate;
  math::Random random;

  // Returns the dropout of one panel of a tile's hidden units. Its generator's counter is
  // row_in_tile * kPanelWidth + unit_in_panel.
  LABELRANK_INLINE Dropout fork_for_panel(int panel) const { return {rate, random.fork(panel)}; }
};

// The random generators of the optimizer step that follows `n_steps` completed steps. `tile_start`
// identifies a tile by the index of its first row in the epoch's row order.
struct RandomStreams {
  enum Stream : std::uint32_t {
    kInitialization,
    kRowOrder,
    kUnitDropout,
    kWeightDropout,
    kLabelOrder
  };

  // Returns an epoch's row order. Call it on the streams of the epoch's first step.
  LABELRANK_INLINE math::RandomPermutation get_row_order(Index n_rows) const {
    return {static_cast<std::uint32_t>(n_rows), get_stream(kRowOrder)};
  }
  LABELRANK_INLINE math::Random get_unit_dropout_rng(Index tile_start) const {
    return get_stream(kUnitDropout).fork(static_cast<std::uint32_t>(tile_start));
  }
  LABELRANK_INLINE math::Random get_weight_dropout_rng() const {
    return get_stream(kWeightDropout);
  }
  LABELRANK_INLINE math::Random get_label_order_rng(Index tile_start) const {
    return get_stream(kLabelOrder).fork(static_cast<std::uint32_t>(tile_start));
  }

  // Returns an independent generator for each combination of seed, `stream_id` and n_steps.
  LABELRANK_INLINE math::Random get_stream(std::uint32_t stream_id) const {
    return math::Random{seed}.fork(stream_id).fork(static_cast<std::uint32_t>(n_steps));
  }

  std::uint32_t seed;
  std::int64_t n_steps;
};

}  // namespace labelrank::network
