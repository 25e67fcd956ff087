// Model-parallel training of one network. Its hidden units are split into shards, and any thread
// may run any shard.
//
// Training proceeds in rounds, each of which ends in a barrier. In round r, a shard runs the
// backward pass and the weight update of micro-batch r - 1, and then the forward pass of
// micro-batch r, which writes the shard's partial scores. Shards interact only through those
// scores. Every thread sums them and computes the loss gradient redundantly, so one barrier per
// round suffices. The shards and the order of that sum depend only on the job, so the result does
// not depend on the thread count.
//
// A micro-batch is the rows of one forward pass: a part of a batch, or of the validation rows. A
// tile is a block of at most kTileRows data rows, and a panel is a block of kPanelWidth hidden
// units. A speculative job runs on otherwise idle threads and can be stopped at any time.
#pragma once

#include "labelrank/network/batch_schedule.hpp"
#include "network/objective.hpp"
#include "runtime/round_scheduler.hpp"

namespace labelrank::network {

// Returns the number of shards for `job`, which is the maximum number of threads that can train it.
int choose_shard_count(const Job& job);

// Holds the weights, optimizer state and activations of one job while it trains.
class ShardedTrainer {
 public:
  // The data rows of one micro-batch, cached by one thread.
  struct RowCache {
    RowCache(const Architecture& architecture, Index max_rows);

    Index round = -1;  // the round of the micro-batch's forward pass, or -1 if the cache is empty
    MicroBatch micro_batch;
    std::vector<std::int32_t> row_indices;  // (max_rows): indices into the job's data
    std::vector<const float*> inputs;       // (max_rows): pointers to the encoded rows
    std::vector<TableLookup> lookups;       // (max_rows, n_tables): valid if has_lookups is true
    bool has_lookups = false;
  };

  // The values that each thread computes once per round, and reuses for all shards that it runs.
  struct ThreadState {
    explicit ThreadState(const ShardedTrainer& trainer);

    RowCache row_caches[2];  // indexed by round % 2, because a round uses two micro-batches
    Objective objective;
    AlignedBuffer scores;          // (n_labels, kTileRows): one tile's scores, summed over shards
    AlignedBuffer grad_scores;     // (max_tiles, n_labels, kTileRows): the gradient of the loss
    Index grad_scores_round = -1;  // the round in which grad_scores was computed
  };

  // Copies the job's weights and moments. Unless the job is speculative, training adds its rows to
  // `trained_row_count`. Both arguments must outlive this object.
  ShardedTrainer(Job& job, std::atomic<std::int64_t>& trained_row_count);

  // Runs one shard's part of `round`. Different shards of one round may run concurrently.
  void run_shard(Index round, int shard_index, ThreadState& thread);

  // Records the metrics of `round`, and returns whether another round follows. One thread must call
  // it after all shards have run. It copies the weights and moments to the job after the last
  // epoch, and after each epoch of a speculative job.
  bool end_round(Index round, ThreadState& thread);

  // Returns the number of rounds if training does not stop early.
  Index get_round_count() const { return micro_batch_count_ + 1; }

 private:
  // The panels [first_panel, end_panel), and the range [first_weight, end_weight) that they occupy
  // in the weight array. The range of the last shard also includes the output biases.
  struct Shard {
    int first_panel, end_panel;
    Index first_weight, end_weight;
  };

  std::vector<Shard> make_shards() const;

  // Returns the thread's cache of the micro-batch whose forward pass is in `round`, and fills the
  // cache if necessary.
  RowCache& load_rows(Index round, ThreadState& thread) const;

  // Computes rows.lookups, each row's positions in the piecewise linear tables of the quantile
  // inputs, unless they are already cached.
  void ensure_lookups(RowCache& rows, ThreadState& thread) const;

  Tile get_tile(RowCache& rows, int tile_index, ThreadState& thread) const;
  float* get_partial_scores(Index round, int shard_index, int tile_index) const;

  // Sums the partial scores of each tile, and writes thread.grad_scores if `rows` are training
  // rows. The first thread to reach a tile also computes its rho. Threads start at different values
  // of `first_tile` to distribute that work.
  void evaluate_objective(RowCache& rows, int first_tile, ThreadState& thread);

  void run_backward(RowCache& rows, const Shard& shard, ThreadState& thread);
  void update_weights(const MicroBatch& micro_batch, const Shard& shard);
  void run_forward(RowCache& rows, int shard_index, ThreadState& thread);

  // Writes the shard's range of `source`, times the batch's DropConnect mask, to `destination`.
  // Does nothing if settings.weight_dropout is 0.
  void apply_weight_dropout(const MicroBatch& micro_batch, const Shard& shard,
                            const AlignedBuffer& source, const AlignedBuffer& destination) const;

  // Returns masked_weights_ if DropConnect applies to `micro_batch`, and otherwise weights_.
  const float* get_effective_weights(const MicroBatch& micro_batch) const;

  // Appends the epoch's metrics to the job, and returns whether another epoch follows.
  bool end_epoch();

  const KernelTable& kernels_ = get_kernels();
  Job& job_;
  std::atomic<std::int64_t>& trained_row_count_;
  const Architecture architecture_ = job_.architecture;
  const Settings settings_ = job_.settings;
  const int shard_count_ = choose_shard_count(job_);
  const BatchSchedule schedule_;
  const int max_tiles_ = static_cast<int>(count_tiles(schedule_.max_rows));  // per micro-batch
  const Index weight_count_ = architecture_.size();
  const Index scores_per_tile_ = Index{kTileRows} * architecture_.n_labels;
  const Index first_micro_batch_ = job_.first_epoch * schedule_.micro_batches_per_epoch;
  const Index micro_batch_count_ = schedule_.get_micro_batch_count() - first_micro_batch_;
  const std::vector<Shard> shards_ = make_shards();

  const AlignedBuffer weights_{weight_count_}, gradient_{weight_count_};
  const AlignedBuffer moments_{2 * weight_count_};  // all first moments, then all second moments
  const AlignedBuffer masked_weights_{settings_.weight_dropout > 0 ? weight_count_ : 0};

  // Both buffers have shape (max_tiles, n_panels, kTileRows, kPanelWidth).
  const Index activations_per_tile_ = Index{kTileRows} * kPanelWidth * architecture_.n_panels();
  const AlignedBuffer hidden_{max_tiles_ * activations_per_tile_};
  const AlignedBuffer derivatives_{max_tiles_ * activations_per_tile_};

  // Has shape (2, shard_count, max_tiles, n_labels, kTileRows). The first index is round % 2, so
  // that a forward pass does not overwrite scores that another thread is still reading.
  const AlignedBuffer partial_scores_{2 * shard_count_ * max_tiles_ * scores_per_tile_};

  // The rho of one tile of a micro-batch, which the thread that acquires `claim` computes.
  struct TileRho {
    RoundClaim claim;
    RhoAccumulator rho;
  };
  std::vector<TileRho> tile_rhos_{static_cast<std::size_t>(max_tiles_)};
  std::atomic<bool> diverged_{false};

  // Only end_round() writes the remaining members. They start a cache line to avoid false sharing.
  alignas(64) RhoAccumulator training_rho_;
  RhoAccumulator validation_rho_;
  Index unreported_row_count_ = 0;  // trained rows not yet added to trained_row_count_
  int epoch_ = job_.first_epoch;
};

}  // namespace labelrank::network
