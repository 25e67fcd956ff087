// Implements BranchTrainer: the forward pass, backward pass and updates of one branch.
//
// A branch correlates filters of one size (scan kernels) with each window of an image, pools the
// correlations, and scores the classes with a one-hidden-layer network. A row is one image of the
// batch. A tile is a block of at most kTileRows data rows, and a panel is a block of kPanelWidth
// hidden units. kernel_table_ holds the network's SIMD functions, and is unrelated to the scan
// kernels.
#include "image/branch_trainer.hpp"

#include "labelrank/image/update.hpp"
#include "labelrank/network/train.hpp"

namespace labelrank::image {

using network::count_tiles;
using network::kTileRows;
using network::Tile;

BranchTrainer::BranchTrainer(const Branch& branch, int branch_index, Shape image_shape,
                             const network::Settings& settings, const ScanSettings& scan_settings,
                             Index max_rows, Index n_threads)
    : branch_(branch),
      branch_index_(branch_index),
      settings_(settings),
      scan_settings_(scan_settings),
      max_kernel_rows_(std::min<Index>(max_rows, scan_settings.kernel_batch)),
      inputs_(max_rows * input_stride_),
      feature_sums_(max_rows * 2 * branch.n_kernels),
      grad_inputs_(max_kernel_rows_ * input_stride_) {
  kernel_ranks_.assign_ranks(branch);
  for (Index i = 0; i < count_tiles(max_rows); ++i) {
    tile_workspaces_.emplace_back(architecture_.n_panels(), /*n_tables=*/0, architecture_.n_labels,
                                  /*training=*/true);
  }
  for (Index row = 0; row < max_rows; ++row) {
    tile_workspaces_[row / kTileRows].get_tile(0).inputs[row % kTileRows] =
        &inputs_[row * input_stride_];
  }
  for (Index i = 0; i < n_threads; ++i) {
    thread_scratch_.push_back({FeatureExtractor(branch, image_shape),
                               AlignedBuffer(get_cell_buffer_size(branch)),
                               AlignedBuffer(architecture_.panel_size())});
  }
  for (Index row = 0; row < max_kernel_rows_; ++row) {
    kernel_rows_.push_back({AlignedBuffer(get_cell_buffer_size(branch)), KernelPanels(branch)});
  }
}

Tile BranchTrainer::get_tile(Index tile_index, Index n_rows) {
  return tile_workspaces_[tile_index].get_tile(
      static_cast<int>(std::min<Index>(kTileRows, n_rows - tile_index * kTileRows)));
}

network::Dropout BranchTrainer::get_feature_dropout(Index row) const {
  return {scan_settings_.dropout,
          batch_->get_map_dropout_rng(branch_index_, static_cast<int>(row))};
}

void BranchTrainer::extract_features(Index row, const std::uint16_t* image, Index thread_index) {
  float* inputs = &inputs_[row * input_stride_];
  const AlignedBuffer& cells =
      row < batch_->n_kernel_rows ? kernel_rows_[row].cells : thread_scratch_[thread_index].cells;
  thread_scratch_[thread_index].extractor.forward(image, kernel_ranks_, cells.data(), inputs);

  // The running statistics are measured before dropout.
  const Index n_kernels = branch_.n_kernels;
  float* __restrict sums = &feature_sums_[row * 2 * n_kernels];
  std::fill_n(sums, 2 * n_kernels, 0.0f);
  for (const float* features = inputs + 1; features < inputs + architecture_.n_inputs;
       features += n_kernels) {
    for (Index k = 0; k < n_kernels; ++k) sums[k] += features[k];
    for (Index k = 0; k < n_kernels; ++k) sums[n_kernels + k] += features[k] * features[k];
  }
  if (scan_settings_.dropout > 0) {
    kernel_table_.apply_dropout(get_feature_dropout(row), inputs, inputs, 0, input_stride_);
  }
  inputs[0] = 1;  // restores the constant input, which dropout must not affect
}

void BranchTrainer::forward_hidden(int panel) {
  for (Index i = 0; i < count_tiles(batch_->n_rows); ++i) {
    const math::Random random = batch_->get_unit_dropout_rng(branch_index_, static_cast<int>(i));
    kernel_table_.stages.forward_hidden(
        architecture_, network_params_.weights.data(), get_tile(i, batch_->n_rows), panel,
        settings_.straight_through_hidden, {settings_.dropout, random});
  }
}

Tile BranchTrainer::forward_output(Index tile_index) {
  const Tile tile = get_tile(tile_index, batch_->n_rows);
  kernel_table_.stages.forward_output(architecture_, network_params_.weights.data(), tile, 0,
                                      architecture_.n_panels());
  return tile;
}

void BranchTrainer::backward_output(const Tile& tile) {
  for (int panel = 0; panel < get_panel_count(); ++panel) {
    kernel_table_.stages.backward_hidden(architecture_, network_params_.weights.data(), tile,
                                         panel);
  }
}

void BranchTrainer::backward_input(Index block) {
  const Index begin = block * kInputBlockSize;
  const Index end = std::min<Index>(begin + kInputBlockSize, architecture_.n_inputs);
  for (Index i = 0; i < count_tiles(batch_->n_kernel_rows); ++i) {
    const Tile tile = get_tile(i, batch_->n_kernel_rows);
    kernel_table_.stages.backward_input(
        architecture_, network_params_.weights.data(), tile, begin, end,
        {&grad_inputs_[i * kTileRows * input_stride_], tile.rows, input_stride_});
  }
}

void BranchTrainer::update_panel(int panel, Index thread_index) {
  float* gradient = thread_scratch_[thread_index].panel_gradient.data();
  for (Index i = 0; i < count_tiles(batch_->n_rows); ++i) {
    kernel_table_.stages.add_panel_gradient(architecture_, get_tile(i, batch_->n_rows), panel,
                                            gradient);
  }
  kernel_table_.stages.update_panel(
      architecture_, settings_, batch_->step,
      network_params_.get_optimizer_state(panel * architecture_.panel_size(), gradient));
}

void BranchTrainer::compute_kernel_gradient(Index row, const std::uint16_t* image,
                                            Index thread_index) {
  float* grad_inputs = &grad_inputs_[row * input_stride_];
  if (scan_settings_.dropout > 0) {
    kernel_table_.apply_dropout(get_feature_dropout(row), grad_inputs, grad_inputs, 0,
                                input_stride_);
  }
  const KernelRow& kernel_row = kernel_rows_[row];
  thread_scratch_[thread_index].extractor.backward(image, kernel_ranks_, kernel_row.cells.data(),
                                                   grad_inputs, kernel_row.grad_ranks);
}

void BranchTrainer::update_biases() {
  for (Index i = 0; i < count_tiles(batch_->n_rows); ++i) {
    kernel_table_.stages.add_bias_gradient(architecture_, get_tile(i, batch_->n_rows),
                                           gradient_.data());
  }
  kernel_table_.stages.update_biases(
      architecture_, settings_, batch_->step,
      network_params_.get_optimizer_state(architecture_.biases_offset(), gradient_.data()));
}

void BranchTrainer::update_kernels() {
  const KernelPanels& grad_ranks = kernel_rows_[0].grad_ranks;
  for (Index row = 1; row < batch_->n_kernel_rows; ++row) {
    const std::span<float> row_gradient = kernel_rows_[row].grad_ranks.get_values();
    std::transform(row_gradient.begin(), row_gradient.end(), grad_ranks.get_values().begin(),
                   grad_ranks.get_values().begin(), std::plus<>());
  }
  // Extrapolates the sum over n_kernel_rows rows to the whole batch.
  const float batch_scale = static_cast<float>(batch_->n_rows) / batch_->n_kernel_rows;
  for (Index kernel = 0; kernel < branch_.n_kernels; ++kernel) {
    float* gradient = &gradient_[kernel * n_pixels_];
    for (Index i = 0; i < n_pixels_; ++i) gradient[i] = grad_ranks.at(kernel, i) * batch_scale;
    normalize_backward(&kernel_params_.weights[kernel * n_pixels_], gradient, n_pixels_);
  }
  kernel_table_.stages.update_range(batch_->kernel_step,
                                    kernel_params_.get_optimizer_state(0, gradient_.data()),
                                    round_up_to_panel(kernel_weight_count_));
  std::copy_n(kernel_params_.weights.data(), kernel_weight_count_, branch_.kernels);
  kernel_ranks_.assign_ranks(branch_);
}

void BranchTrainer::update_statistics(float momentum) {
  // Accumulates the sums of all rows in row 0.
  const Index n_kernels = branch_.n_kernels;
  for (Index row = 1; row < batch_->n_rows; ++row) {
    for (Index i = 0; i < 2 * n_kernels; ++i) {
      feature_sums_[i] += feature_sums_[row * 2 * n_kernels + i];
    }
  }
  for (Index k = 0; k < n_kernels; ++k) {
    image::update_running_stats(feature_sums_[k], feature_sums_[n_kernels + k],
                                batch_->n_rows * branch_.pooling.get_pool_grid().size(), momentum,
                                branch_.centers[k], branch_.scales[k]);
  }
}

bool BranchTrainer::has_diverged() const {
  return network::has_diverged(std::span(network_params_.weights.data(), architecture_.size()));
}

void BranchTrainer::store_parameters() const {
  std::copy_n(network_params_.weights.data(), architecture_.size(), branch_.weights);
}

}  // namespace labelrank::image
