// Implements ShardedTrainer, which splits the hidden units of one network into shards that train in
// parallel, and chooses the number of shards.
//
// A micro-batch is the rows of one forward pass. In round r, each shard runs the backward pass of
// micro-batch r - 1 and the forward pass of micro-batch r, and then all shards synchronize at a
// barrier. A tile is a block of at most kTileRows data rows, and a panel is a block of kPanelWidth
// hidden units. Lookups are the rows' positions in the piecewise linear tables of the quantile
// inputs. A speculative job can be stopped at any time, so its weights are saved after each epoch.
#include "network/sharded_trainer.hpp"

#include <utility>

namespace labelrank::network {
namespace {

constexpr Index kMaxMicroBatchRows = 4 * kTileRows;

// Brings the first `count` floats of `values` into the cache, up to 4 cache lines; the hardware
// prefetcher loads the remainder of a longer row. It uses volatile loads because a CPU discards
// most prefetch instructions when this many are issued together.
void prefetch_row(const volatile float* values, Index count) {
  constexpr Index kFloatsPerCacheLine = 16;
  count = std::min(count, 4 * kFloatsPerCacheLine);
  for (Index i = 0; i < count - 1; i += kFloatsPerCacheLine) static_cast<void>(values[i]);
  static_cast<void>(values[count - 1]);
}

}  // namespace

int choose_shard_count(const Job& job) {
  // Costs are in the unit of estimate_step_cost(). A shard below kMinShardCost saves less time than
  // the barrier adds.
  constexpr double kMinShardCost = 3000, kMaxShards = 16;
  const Architecture& architecture = job.architecture;
  // Every thread computes the whole loss, so a shard should cost at least as much as the loss.
  const double loss_cost =
      static_cast<double>(BatchPartition(std::ssize(job.rows), job.settings).get_max_rows()) *
      architecture.n_labels * std::min(architecture.n_labels, math::kMaxGroupSize) / 10;
  const double useful_shards = estimate_step_cost(job) / std::max(kMinShardCost, loss_cost);
  const int shard_limit = static_cast<int>(std::clamp(useful_shards, 1.0, kMaxShards));
  // The largest shard determines the time of a round, so the count is minimized for that size.
  const int panels_per_shard = (architecture.n_panels() + shard_limit - 1) / shard_limit;
  return (architecture.n_panels() + panels_per_shard - 1) / panels_per_shard;
}

ShardedTrainer::RowCache::RowCache(const Architecture& architecture, Index max_rows)
    : row_indices(max_rows), inputs(max_rows), lookups(max_rows * architecture.n_tables()) {}

ShardedTrainer::ThreadState::ThreadState(const ShardedTrainer& trainer)
    : row_caches{{trainer.architecture_, trainer.schedule_.max_rows},
                 {trainer.architecture_, trainer.schedule_.max_rows}},
      objective(trainer.job_.data, trainer.settings_),
      scores(trainer.shard_count_ > 1 ? trainer.scores_per_tile_ : 0),
      grad_scores(trainer.max_tiles_ * trainer.scores_per_tile_) {}

ShardedTrainer::ShardedTrainer(Job& job, std::atomic<std::int64_t>& trained_row_count)
    : job_(job),
      trained_row_count_(trained_row_count),
      schedule_(job, static_cast<int>(std::min(get_max_useful_rows(job), kMaxMicroBatchRows))) {
  std::copy_n(job.weights, weight_count_, weights_.data());
  if (job.moments) std::copy_n(job.moments, 2 * weight_count_, moments_.data());
}

std::vector<ShardedTrainer::Shard> ShardedTrainer::make_shards() const {
  std::vector<Shard> shards;
  for (int i = 0; i < shard_count_; ++i) {
    const int first_panel = i * architecture_.n_panels() / shard_count_;
    const int end_panel = (i + 1) * architecture_.n_panels() / shard_count_;
    shards.push_back({first_panel, end_panel, first_panel * architecture_.panel_size(),
                      end_panel * architecture_.panel_size()});
  }
  shards.back().end_weight = weight_count_;
  return shards;
}

void ShardedTrainer::run_shard(Index round, int shard_index, ThreadState& thread) {
  if (round > 0) {
    const Shard& shard = shards_[shard_index];
    RowCache& rows = load_rows(round - 1, thread);
    if (std::exchange(thread.grad_scores_round, round) != round) {
      evaluate_objective(rows, shard_index * max_tiles_ / shard_count_, thread);
    }
    if (rows.micro_batch.training) run_backward(rows, shard, thread);
    if (rows.micro_batch.ends_batch) update_weights(rows.micro_batch, shard);
    if (rows.micro_batch.ends_epoch &&
        has_diverged(
            std::span(&weights_[shard.first_weight], shard.end_weight - shard.first_weight))) {
      diverged_ = true;
    }
  }
  if (round < micro_batch_count_) run_forward(load_rows(round, thread), shard_index, thread);
}

ShardedTrainer::RowCache& ShardedTrainer::load_rows(Index round, ThreadState& thread) const {
  RowCache& rows = thread.row_caches[round % 2];
  if (std::exchange(rows.round, round) == round) return rows;
  const MicroBatch micro_batch = rows.micro_batch =
      schedule_.get_micro_batch(first_micro_batch_ + round);
  const TrainingData& data = job_.data;
  for (int i = 0; i < micro_batch.row_count; ++i) {
    rows.row_indices[i] =
        micro_batch.get_row_index(i, job_.rows.data(), job_.validation_rows.data());
  }
  for (int i = 0; i < micro_batch.row_count; ++i) {
    const Index row = rows.row_indices[i];
    prefetch_row(rows.inputs[i] = data.inputs[row], data.inputs.cols);
    prefetch_row(data.targets[row], data.targets.cols);
    prefetch_row(&data.weights[row], 1);
  }
  rows.has_lookups = false;
  return rows;
}

Tile ShardedTrainer::get_tile(RowCache& rows, int tile_index, ThreadState& thread) const {
  const Index first_row = Index{tile_index} * kTileRows;
  return {
      .rows = static_cast<int>(std::min<Index>(kTileRows, rows.micro_batch.row_count - first_row)),
      .inputs = rows.inputs.data() + first_row,
      .lookups = rows.lookups.data() + first_row * architecture_.n_tables(),
      .hidden = hidden_.data() + tile_index * activations_per_tile_,
      .derivatives = rows.micro_batch.training
                         ? derivatives_.data() + tile_index * activations_per_tile_
                         : nullptr,
      .scores = thread.scores.data(),
      .grad_scores = thread.grad_scores.data() + tile_index * scores_per_tile_};
}

void ShardedTrainer::ensure_lookups(RowCache& rows, ThreadState& thread) const {
  if (architecture_.n_tables() == 0 || std::exchange(rows.has_lookups, true)) return;
  for (int i = 0; i < count_tiles(rows.micro_batch.row_count); ++i) {
    kernels_.stages.compute_lookups(architecture_, get_tile(rows, i, thread));
  }
}

float* ShardedTrainer::get_partial_scores(Index round, int shard_index, int tile_index) const {
  return &partial_scores_[((round % 2 * shard_count_ + shard_index) * max_tiles_ + tile_index) *
                          scores_per_tile_];
}

void ShardedTrainer::evaluate_objective(RowCache& rows, int first_tile, ThreadState& thread) {
  const MicroBatch& micro_batch = rows.micro_batch;
  for (int i = 0, tile_count = count_tiles(micro_batch.row_count); i < tile_count; ++i) {
    const int tile_index = (first_tile + i) % tile_count;
    const bool computes_rho = tile_rhos_[tile_index].claim.try_claim(rows.round);
    if (!computes_rho && !micro_batch.training) continue;
    Tile tile = get_tile(rows, tile_index, thread);
    if (shard_count_ == 1) {
      tile.scores = get_partial_scores(rows.round, 0, tile_index);
    } else {
      kernels_.stages.sum_arrays(get_partial_scores(rows.round, 0, tile_index), shard_count_,
                                 max_tiles_ * scores_per_tile_, scores_per_tile_, tile.scores);
    }
    const Index first_row = Index{tile_index} * kTileRows;
    thread.objective.load_tile(
        tile, &rows.row_indices[first_row], micro_batch.weight_scale,
        micro_batch.streams.get_label_order_rng(micro_batch.first + first_row));
    if (computes_rho) tile_rhos_[tile_index].rho = thread.objective.compute_rho();
    if (micro_batch.training) thread.objective.compute_score_gradient(micro_batch.discount);
  }
}

void ShardedTrainer::run_backward(RowCache& rows, const Shard& shard, ThreadState& thread) {
  ensure_lookups(rows, thread);
  const int tile_count = count_tiles(rows.micro_batch.row_count);
  for (int panel = shard.first_panel; panel < shard.end_panel; ++panel) {
    for (int i = 0; i < tile_count; ++i) {
      const Tile tile = get_tile(rows, i, thread);
      kernels_.stages.backward_hidden(architecture_, get_effective_weights(rows.micro_batch), tile,
                                      panel);
      kernels_.stages.add_panel_gradient(architecture_, tile, panel,
                                         &gradient_[panel * architecture_.panel_size()]);
    }
  }
  // The output biases belong to the last shard.
  for (int i = 0; shard.end_weight == weight_count_ && i < tile_count; ++i) {
    kernels_.stages.add_bias_gradient(architecture_, get_tile(rows, i, thread),
                                      &gradient_[architecture_.biases_offset()]);
  }
}

void ShardedTrainer::update_weights(const MicroBatch& micro_batch, const Shard& shard) {
  apply_weight_dropout(micro_batch, shard, gradient_, gradient_);
  const OptimizerState state{weights_.data(), gradient_.data(), moments_.data(),
                             &moments_[weight_count_]};
  for (int panel = shard.first_panel; panel < shard.end_panel; ++panel) {
    kernels_.stages.update_panel(architecture_, settings_, micro_batch.step,
                                 state.offset_by(panel * architecture_.panel_size()));
  }
  if (shard.end_weight == weight_count_) {
    kernels_.stages.update_biases(architecture_, settings_, micro_batch.step,
                                  state.offset_by(architecture_.biases_offset()));
  }
}

void ShardedTrainer::run_forward(RowCache& rows, int shard_index, ThreadState& thread) {
  const Shard& shard = shards_[shard_index];
  const MicroBatch& micro_batch = rows.micro_batch;
  if (micro_batch.starts_batch) apply_weight_dropout(micro_batch, shard, weights_, masked_weights_);
  ensure_lookups(rows, thread);
  for (int i = 0; i < count_tiles(micro_batch.row_count); ++i) {
    Tile tile = get_tile(rows, i, thread);
    tile.scores = get_partial_scores(rows.round, shard_index, i);
    const Dropout dropout{
        micro_batch.training ? settings_.dropout : 0,
        micro_batch.streams.get_unit_dropout_rng(micro_batch.first + Index{i} * kTileRows)};
    for (int panel = shard.first_panel; panel < shard.end_panel; ++panel) {
      kernels_.stages.forward_hidden(architecture_, get_effective_weights(micro_batch), tile, panel,
                                     settings_.straight_through_hidden, dropout);
    }
    kernels_.stages.forward_output(architecture_, get_effective_weights(micro_batch), tile,
                                   shard.first_panel, shard.end_panel);
  }
}

void ShardedTrainer::apply_weight_dropout(const MicroBatch& micro_batch, const Shard& shard,
                                          const AlignedBuffer& source,
                                          const AlignedBuffer& destination) const {
  if (settings_.weight_dropout == 0) return;
  kernels_.apply_dropout({settings_.weight_dropout, micro_batch.streams.get_weight_dropout_rng()},
                         source.data(), destination.data(), shard.first_weight, shard.end_weight);
}

const float* ShardedTrainer::get_effective_weights(const MicroBatch& micro_batch) const {
  return (micro_batch.training && settings_.weight_dropout > 0 ? masked_weights_ : weights_).data();
}

bool ShardedTrainer::end_round(Index round, ThreadState& thread) {
  // All jobs share trained_row_count_, so updating it in every round would cause contention.
  constexpr Index kRowsPerReport = 1024;
  if (round == 0) return true;
  const MicroBatch& micro_batch = load_rows(round - 1, thread).micro_batch;
  for (int i = 0; i < count_tiles(micro_batch.row_count); ++i) {
    (micro_batch.training ? training_rho_ : validation_rho_) += tile_rhos_[i].rho;
  }
  if (micro_batch.training && !job_.is_speculative) unreported_row_count_ += micro_batch.row_count;
  if (unreported_row_count_ >= kRowsPerReport || micro_batch.ends_epoch) {
    trained_row_count_ += std::exchange(unreported_row_count_, 0);
  }
  return !micro_batch.ends_epoch || end_epoch();
}

bool ShardedTrainer::end_epoch() {
  job_.training_rho.push_back(std::exchange(training_rho_, {}).get_mean());
  if (!job_.validation_rows.empty()) {
    job_.validation_rho.push_back(std::exchange(validation_rho_, {}).get_mean());
  }
  job_.n_steps += schedule_.batches.count;
  job_.diverged = diverged_;
  const bool is_last_epoch = ++epoch_ == settings_.n_epochs || job_.diverged ||
                             job_.training_rho.back() >= settings_.stop_at_rho;
  if (is_last_epoch || job_.is_speculative) {
    std::copy_n(weights_.data(), weight_count_, job_.weights);
    if (job_.moments) std::copy_n(moments_.data(), 2 * weight_count_, job_.moments);
  }
  return !is_last_epoch;
}

}  // namespace labelrank::network
