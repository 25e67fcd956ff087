// The training state of one Preference Net branch, and its part of a training step. The step is
// split into tasks that write to disjoint memory, so the tasks of one stage can run in parallel.
//
// A branch correlates filters of one size (scan kernels) with each window of an image, pools the
// correlations, and scores the classes with a one-hidden-layer network. A cell is a rectangle of
// windows whose correlations are pooled together.
#pragma once

#include <deque>

#include "image/feature_extractor.hpp"
#include "labelrank/image/schedule.hpp"
#include "network/workspace.hpp"

namespace labelrank::image {

// An owning copy of `size` weights and their AdamW moments, padded with zeros to `padded_size`.
struct ParameterBuffers {
  ParameterBuffers(const float* initial_weights, Index size, Index padded_size)
      : weights(padded_size), first_moments(padded_size), second_moments(padded_size) {
    std::copy_n(initial_weights, size, weights.data());
  }

  // Returns the state that starts at `offset`, where gradient[0] corresponds to weights[offset].
  network::OptimizerState get_optimizer_state(Index offset, float* gradient) const {
    return {&weights[offset], gradient, &first_moments[offset], &second_moments[offset]};
  }

  AlignedBuffer weights, first_moments, second_moments;
};

// Trains one branch. The methods are declared in the order of a training step. A `row` argument is
// an image's index in the current batch, a `panel` is a block of kPanelWidth hidden units, and
// `thread_index`, in [0, n_threads), selects the scratch buffers of the calling thread.
class BranchTrainer {
 public:
  // `branch_index` selects the branch's random streams, and `max_rows` is the largest batch size.
  // The arguments that are passed by reference must outlive this object.
  BranchTrainer(const Branch& branch, int branch_index, Shape image_shape,
                const network::Settings& settings, const ScanSettings& scan_settings,
                Index max_rows, Index n_threads);

  // Sets the current batch, which must stay valid until the end of the step.
  void start_batch(const Batch& batch) { batch_ = &batch; }

  // Computes the network inputs of `row` from its augmented `image`, with feature dropout.
  void extract_features(Index row, const std::uint16_t* image, Index thread_index);

  // Computes the hidden activations of one panel, for all rows.
  void forward_hidden(int panel);
  Index get_panel_count() const { return architecture_.n_panels(); }

  // Computes the scores of one tile of network::kTileRows rows, and returns that tile.
  network::Tile forward_output(Index tile_index);

  // Backpropagates tile.grad_scores, which the caller must have written, to the hidden units.
  void backward_output(const network::Tile& tile);

  // Computes the gradient with respect to one block of kInputBlockSize inputs. It covers only the
  // first Batch::n_kernel_rows rows, from which the gradient of the scan kernels is estimated.
  void backward_input(Index block);
  Index get_input_block_count() const {
    return (architecture_.n_inputs + kInputBlockSize - 1) / kInputBlockSize;
  }

  // Computes the gradient of one panel's weights, and applies the optimizer step to them.
  void update_panel(int panel, Index thread_index);

  // Computes the term of `row`, which must be below Batch::n_kernel_rows, in the kernels' gradient.
  void compute_kernel_gradient(Index row, const std::uint16_t* image, Index thread_index);

  // Applies the optimizer step to the output biases.
  void update_biases();

  // Sums the rows' terms of the kernels' gradient, applies the optimizer step to Branch::kernels,
  // and recomputes their ranks.
  void update_kernels();

  // Updates the running Branch::centers and Branch::scales. `momentum` is the weight of this batch.
  void update_statistics(float momentum);

  // Returns whether a weight of the network is NaN or too large in magnitude.
  bool has_diverged() const;

  // Copies the network's weights to Branch::weights.
  void store_parameters() const;

 private:
  static constexpr Index kInputBlockSize = 128;

  // Returns one tile of the batch's first `n_rows` rows.
  network::Tile get_tile(Index tile_index, Index n_rows);
  network::Dropout get_feature_dropout(Index row) const;

  const network::KernelTable& kernel_table_ = network::get_kernels();  // the SIMD functions
  const Branch& branch_;
  const int branch_index_;
  const network::Architecture& architecture_ = branch_.architecture;
  const network::Settings& settings_;
  const ScanSettings& scan_settings_;
  const Index max_kernel_rows_;  // the upper bound of Batch::n_kernel_rows
  const Index input_stride_ = get_input_stride(branch_), n_pixels_ = branch_.window.size();
  const Index kernel_weight_count_ = branch_.n_kernels * n_pixels_;

  ParameterBuffers network_params_{branch_.weights, architecture_.size(), architecture_.size()};
  ParameterBuffers kernel_params_{branch_.kernels, kernel_weight_count_,
                                  round_up_to_panel(kernel_weight_count_)};
  KernelPanels kernel_ranks_{branch_};
  // Holds the gradient of the output biases, and then that of the kernels. Each update zeroes it.
  AlignedBuffer gradient_{std::max(round_up_to_panel(kernel_weight_count_),
                                   architecture_.size() - architecture_.biases_offset())};

  const Batch* batch_ = nullptr;
  AlignedBuffer inputs_;  // (max_rows, input_stride_)
  // (max_rows, 2, n_kernels): the sum and the sum of squares of each kernel's pooled features.
  AlignedBuffer feature_sums_;
  std::deque<network::Workspace> tile_workspaces_;

  // The buffers of one row that contributes to the kernels' gradient. The rows have separate
  // gradients, so that the order of their sum does not depend on the thread count.
  struct KernelRow {
    AlignedBuffer cells;  // the pooling cells of the forward pass
    KernelPanels grad_ranks;
  };
  std::vector<KernelRow> kernel_rows_;
  AlignedBuffer grad_inputs_;  // (max_kernel_rows_, input_stride_)

  struct ThreadScratch {
    FeatureExtractor extractor;
    AlignedBuffer cells;  // the pooling cells of a row that has no KernelRow
    AlignedBuffer panel_gradient;
  };
  std::deque<ThreadScratch> thread_scratch_;
};

}  // namespace labelrank::image
