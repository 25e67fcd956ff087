// Trains the branches of a Preference Net jointly on the CPU.
//
// Preference Net is an image classifier that sums the scores of its branches. A branch correlates
// filters of one size (scan kernels) with each window of an image, pools the correlations, and
// scores the classes with a one-hidden-layer network. A row is one image of the batch. A tile is a
// block of at most kTileRows data rows, and a panel is a block of kPanelWidth hidden units.
#include "image/branch_trainer.hpp"
#include "labelrank/image/classification.hpp"
#include "runtime/thread_pool.hpp"

namespace labelrank::image {
namespace {

using network::kTileRows;
using network::Tile;

// The minimum work per thread in one training step, in CPU cycles and in images.
constexpr double kMinCyclesPerThread = 1e5, kMinImagesPerThread = 4;

// Writes `image`, shifted and flipped by `augmentation`, to `out`, which has the same shape.
void augment_image(const std::uint16_t* image, Shape shape, Augmentation augmentation,
                   std::uint16_t* out) {
  for (Index y = 0; y < shape.height; ++y, out += shape.width) {
    const std::uint16_t* row = image + augmentation.get_source_row(y, shape) * shape.width;
    for (Index x = 0; x < shape.width; ++x) out[x] = row[augmentation.get_source_column(x, shape)];
  }
}

// The CPU back end of run_epochs(). A training step is a sequence of parallel loops, each over the
// tasks of all branches. No task depends on the thread that runs it, so the result does not depend
// on the thread count.
class PreferenceNetTrainer {
 public:
  PreferenceNetTrainer(const LabeledImages& data, const std::vector<Branch>& branches,
                       const network::Settings& settings, const ScanSettings& scan_settings,
                       ScopedThreadPool& thread_pool, Index n_threads)
      : data_(data),
        settings_(settings),
        scan_settings_(scan_settings),
        thread_pool_(thread_pool),
        n_classes_(branches[0].architecture.n_labels) {
    for (const Branch& branch : branches) {
      branches_.emplace_back(branch, static_cast<int>(branches_.size()), data.images.shape,
                             settings, scan_settings, max_rows_, n_threads);
    }
    panel_tasks_ = list_tasks(&BranchTrainer::get_panel_count);
    input_block_tasks_ = list_tasks(&BranchTrainer::get_input_block_count);
  }

  void initialize_statistics(const Batch& batch) {
    extract_features(batch);
    for (BranchTrainer& branch : branches_) branch.update_statistics(/*momentum=*/1);
  }

  void train(const Batch& batch) {
    extract_features(batch);
    parallel_for(panel_tasks_.size(), [&](Index i, Index) {
      panel_tasks_[i].branch->forward_hidden(panel_tasks_[i].index);
    });
    parallel_for(network::count_tiles(batch.n_rows),
                 [&](Index tile_index, Index) { backpropagate_loss(batch, tile_index); });
    parallel_for(input_block_tasks_.size(), [&](Index i, Index) {
      input_block_tasks_[i].branch->backward_input(input_block_tasks_[i].index);
    });
    update_parameters(batch);
    if (thread_pool_.is_cancelled()) throw TaskCancelled{};
  }

  EpochStats end_epoch() {
    return {correct_count_.exchange(0), std::any_of(branches_.begin(), branches_.end(),
                                                    std::mem_fn(&BranchTrainer::has_diverged))};
  }

  void store_parameters() const {
    for (const BranchTrainer& branch : branches_) branch.store_parameters();
  }

 private:
  std::uint16_t* get_augmented_image(Index row) {
    return &augmented_images_[row * data_.images.shape.size()];
  }

  // Calls task(task_index, thread_index) in parallel, with subnormal floats flushed to 0.
  template <class Task>
  void parallel_for(Index n_tasks, Task task) {
    thread_pool_.parallel_for(n_tasks, [&](Index i, Index thread_index) {
      [[maybe_unused]] const network::FlushSubnormals flush_subnormals;
      task(i, thread_index);
    });
  }

  // A task of one branch. `index` identifies a panel of hidden units or a block of inputs.
  struct BranchTask {
    BranchTrainer* branch;
    int index;
  };

  // Returns the tasks of all branches, where `get_task_count` gives the number for each branch.
  std::vector<BranchTask> list_tasks(Index (BranchTrainer::*get_task_count)() const) {
    std::vector<BranchTask> tasks;
    for (BranchTrainer& branch : branches_) {
      for (int i = 0; i < (branch.*get_task_count)(); ++i) tasks.push_back({&branch, i});
    }
    return tasks;
  }

  // Augments each image of `batch`, and computes every branch's network inputs from it.
  void extract_features(const Batch& batch) {
    for (BranchTrainer& branch : branches_) branch.start_batch(batch);
    parallel_for(batch.n_rows, [&](Index row, Index thread_index) {
      augment_image(data_.images[batch.get_image_index(row)], data_.images.shape,
                    batch.get_augmentation(scan_settings_, static_cast<int>(row)),
                    get_augmented_image(row));
      for (BranchTrainer& branch : branches_) {
        branch.extract_features(row, get_augmented_image(row), thread_index);
      }
    });
  }

  // Sums the scores of all branches for one tile of rows, counts the correct predictions, and
  // backpropagates the gradient of the loss to the hidden units of each branch.
  void backpropagate_loss(const Batch& batch, Index tile_index) {
    const Index first_row = tile_index * kTileRows, scores_per_tile = n_classes_ * kTileRows;
    std::vector<Tile> tiles;
    for (BranchTrainer& branch : branches_) tiles.push_back(branch.forward_output(tile_index));
    // The tile of the first branch receives the summed scores and their gradient.
    const Tile& total = tiles[0];
    for (std::size_t b = 1; b < tiles.size(); ++b) {
      std::transform(total.scores, total.scores + scores_per_tile, tiles[b].scores, total.scores,
                     std::plus<>());
    }

    // The target ranking has the true class at position 1, and all other classes tied after it.
    float* targets = &targets_[tile_index * scores_per_tile];
    std::fill_n(targets, scores_per_tile, kClassPositionCount);
    std::fill_n(&sample_weights_[first_row], kTileRows, 0.0f);
    Index correct_count = 0;
    for (int row = 0; row < total.rows; ++row) {
      const Index image_index = batch.get_image_index(first_row + row);
      const Index true_class = data_.classes[image_index];
      targets[true_class * kTileRows + row] = 1;
      sample_weights_[first_row + row] =
          data_.weights[image_index] / static_cast<float>(batch.n_rows);
      correct_count += find_best_class(total.scores + row, n_classes_, kTileRows) == true_class;
    }
    correct_count_ += correct_count;
    network::get_kernels().backward_loss(settings_, /*discount=*/0, kClassPositionCount,
                                         {total.rows, n_classes_, total.scores, targets,
                                          &sample_weights_[first_row], total.grad_scores});
    for (std::size_t b = 0; b < tiles.size(); ++b) {
      if (b > 0) std::copy_n(total.grad_scores, scores_per_tile, tiles[b].grad_scores);
      branches_[b].backward_output(tiles[b]);
    }
  }

  // Computes the remaining gradients, and updates all parameters and running statistics.
  void update_parameters(const Batch& batch) {
    // The panel updates are the longest tasks, so they start first to balance the load.
    const auto n_panels = std::ssize(panel_tasks_);
    parallel_for(n_panels + batch.n_kernel_rows, [&](Index i, Index thread_index) {
      if (i < n_panels) {
        return panel_tasks_[i].branch->update_panel(panel_tasks_[i].index, thread_index);
      }
      const Index row = i - n_panels;
      for (BranchTrainer& branch : branches_) {
        branch.compute_kernel_gradient(row, get_augmented_image(row), thread_index);
      }
    });
    parallel_for(branches_.size(), [&](Index b, Index) {
      branches_[b].update_biases();
      branches_[b].update_kernels();
      if (scan_settings_.standardize) branches_[b].update_statistics(batch.get_stats_momentum());
    });
  }

  const LabeledImages& data_;
  const network::Settings& settings_;
  const ScanSettings& scan_settings_;
  ScopedThreadPool& thread_pool_;
  const int n_classes_;
  const Index max_rows_ = network::BatchPartition(data_.images.count, settings_).get_max_rows();
  std::deque<BranchTrainer> branches_;
  std::vector<BranchTask> panel_tasks_, input_block_tasks_;
  std::atomic<Index> correct_count_{0};  // the correctly classified images of the current epoch

  std::vector<std::uint16_t> augmented_images_ =
      std::vector<std::uint16_t>(max_rows_ * data_.images.shape.size());
  // Both have room for a padded last tile. targets_ is indexed as [tile][class][row].
  AlignedBuffer sample_weights_{max_rows_ + kTileRows};
  AlignedBuffer targets_{(max_rows_ + kTileRows) * n_classes_};
};

}  // namespace

TrainingResult train(const LabeledImages& data, const std::vector<Branch>& branches,
                     const network::Settings& settings, const ScanSettings& scan_settings,
                     const Execution& execution, std::atomic<std::int64_t>& trained_image_count) {
  const Index n_rows = std::min<Index>(settings.batch_size, data.images.count);
  const double max_useful_threads =
      n_rows * std::min(estimate_forward_cycles(branches, data.images.shape) / kMinCyclesPerThread,
                        1 / kMinImagesPerThread);
  const int n_threads =
      static_cast<int>(std::max(1.0, std::min<double>(execution.n_threads, max_useful_threads)));
  TrainingResult result;
  ScopedThreadPool::run({n_threads, execution.poll}, [&](ScopedThreadPool& thread_pool) {
    result = run_epochs(
        PreferenceNetTrainer(data, branches, settings, scan_settings, thread_pool, n_threads),
        data.images.count, settings, scan_settings, trained_image_count);
  });
  return result;
}

}  // namespace labelrank::image
