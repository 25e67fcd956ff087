// A job's training schedule as an indexed sequence of micro-batches. Each micro-batch is a pure
// function of its index, so any CPU or GPU thread can compute it, and training can resume at it.
//
// A job is the training of one network. A tile is a block of at most kTileRows data rows.
#pragma once

#include "labelrank/network/schedule.hpp"
#include "labelrank/network/train.hpp"

namespace labelrank::network {

// The rows of one forward pass: consecutive tiles of one training batch, or of the validation rows.
struct MicroBatch {
  // Returns the index into the job's data of `row`, in [0, row_count). The two pointers are to
  // Job::rows and Job::validation_rows, or to copies of them.
  LABELRANK_INLINE std::int32_t get_row_index(int row, const std::int32_t* training_rows,
                                              const std::int32_t* validation_rows) const {
    const auto index = static_cast<std::uint32_t>(first + row);
    return training ? training_rows[order(index)] : validation_rows[index];
  }

  math::RandomPermutation order{1, {}};  // the epoch's permutation of the training rows
  RandomStreams streams{};
  Index first = 0;    // the index of the first row, in `order` or in the validation rows
  int row_count = 0;  // may be 0 if the batch has fewer rows than the largest batch
  bool training = false, starts_batch = false, ends_batch = false, ends_epoch = false;
  float weight_scale = 1;      // the multiplier of the row weights: 1 / the batch's row count
  float discount = 0;          // the annealed weight of the pairwise loss's bounded term
  math::OptimizerStep step{};  // to apply if ends_batch is true
};

// Returns the smallest micro-batch size that holds any one batch, and also all validation rows.
inline Index get_max_useful_rows(const Job& job) {
  return math::clamp_min(std::ssize(job.validation_rows),
                         BatchPartition(std::ssize(job.rows), job.settings).get_max_rows());
}

// Maps an index to a micro-batch. Each epoch consists of the training batches, each split into
// micro_batches_per_batch micro-batches, followed by the validation rows. Index 0 starts epoch 0,
// even for a resumed job.
struct BatchSchedule {
  // `max_rows` is the size limit of a micro-batch. It must be a multiple of kTileRows, or at least
  // get_max_useful_rows(job). The schedule keeps no reference to `job`.
  BatchSchedule(const Job& job, int max_rows)
      : settings(job.settings),
        batches(std::ssize(job.rows), job.settings),
        validation_row_count(std::ssize(job.validation_rows)),
        first_step(job.n_steps - job.first_epoch * batches.count),
        max_rows(max_rows),
        micro_batches_per_batch((batches.get_max_rows() + max_rows - 1) / max_rows),
        micro_batches_per_epoch(batches.count * micro_batches_per_batch +
                                (validation_row_count + max_rows - 1) / max_rows) {}

  LABELRANK_INLINE MicroBatch get_micro_batch(Index index) const {
    const Index epoch = index / micro_batches_per_epoch;
    const Index index_in_epoch = index - epoch * micro_batches_per_epoch;
    const Index batch = math::clamp_max(index_in_epoch / micro_batches_per_batch, batches.count);
    const Index index_in_batch = index_in_epoch - batch * micro_batches_per_batch;
    const RandomStreams epoch_streams{settings.seed, first_step + epoch * batches.count};

    MicroBatch result{epoch_streams.get_row_order(batches.n_rows),
                      {settings.seed, epoch_streams.n_steps + batch}};
    result.training = batch < batches.count;
    result.ends_epoch = index_in_epoch + 1 == micro_batches_per_epoch;
    const Index begin = result.training ? batches.get_start(batch) : 0;
    const Index end = result.training ? batches.get_start(batch + 1) : validation_row_count;
    result.first = begin + index_in_batch * max_rows;
    result.row_count = static_cast<int>(math::clamp_max(end - result.first, Index{max_rows}));
    if (result.training) {
      const LearningRateSchedule schedule(settings, batches, static_cast<int>(epoch), batch);
      result.starts_batch = index_in_batch == 0;
      result.ends_batch = index_in_batch + 1 == micro_batches_per_batch;
      result.weight_scale = 1 / static_cast<float>(end - begin);
      result.discount = schedule.get_discount();
      result.step = schedule.make_step(result.streams.n_steps);
    }
    return result;
  }

  // Returns the number of micro-batches in all settings.n_epochs epochs.
  Index get_micro_batch_count() const { return settings.n_epochs * micro_batches_per_epoch; }

  // Returns the total number of training rows in the micro-batches [0, index).
  Index count_trained_rows(Index index) const {
    const MicroBatch next = get_micro_batch(index);
    return index / micro_batches_per_epoch * batches.n_rows +
           (next.training ? next.first : batches.n_rows);
  }

  Settings settings;
  BatchPartition batches;
  Index validation_row_count;
  std::int64_t first_step;  // the value of Job::n_steps at the start of epoch 0
  int max_rows;
  Index micro_batches_per_batch, micro_batches_per_epoch;
};

}  // namespace labelrank::network
