// The CUDA kernels of one Preference Net training step, in launch order. FeatureMaps computes the
// features between the first two.
//
// Preference Net is an image classifier that sums the scores of its branches. A branch correlates
// filters of one size (scan kernels) with each window of an image, pools the correlations, and
// scores the classes with a one-hidden-layer network. A cell is a rectangle of windows whose
// correlations are pooled together. A row is one image of the batch, and the gradient of the scan
// kernels is estimated from the first batch.n_kernel_rows rows.
#pragma once

#include "image/image_loader.hpp"
#include "image/pooling.cuh"
#include "labelrank/image/classification.hpp"
#include "labelrank/image/update.hpp"
#include "labelrank/network/losses.hpp"
#include "network/passes.cuh"
#include "network/update.cuh"
#include "thread_groups/multi_block_group.cuh"

namespace labelrank::cuda {

using image::Batch;

// The device arrays of one branch. Each grad_ matrix is a gradient of the loss.
struct DeviceBranch {
  Layers layers;
  BranchMaps maps{};
  OptimizerState state{}, kernel_state{};  // of the network, and of the scan kernels
  DeviceMatrixView grad_inputs{};          // [image][input]
  DeviceMatrixView grad_cells{};           // [image, cell][kernel]
  DeviceMatrixView grad_kernel_ranks{};    // [image, kernel][pixel]
};

// The number of correctly classified images in the current epoch, and a divergence flag.
struct EpochCounters {
  unsigned correct_count, diverged;
};

// The kernel arguments that are the same in all steps.
struct TrainingState {
  network::Settings settings;
  image::ScanSettings scan;
  math::Staircase<float> output_staircase;
  int n_branches = 0;
  const DeviceBranch* branches = nullptr;
  // [image][class], for the sum of the branches' scores.
  DeviceMatrixView scores{}, targets{}, grad_scores{};
  EpochCounters* counters = nullptr;

  LABELRANK_DEVICE const DeviceBranch& get_branch() const { return branches[blockIdx.y]; }
  LABELRANK_DEVICE Dropout get_input_dropout(const Batch& batch, int row) const {
    return {scan.dropout, batch.get_map_dropout_rng(blockIdx.y, row)};
  }
};

// Gathers the images of `batch` from `source`, shifts and flips them randomly, and writes them to
// `output`, of shape (batch.n_rows, shape.height, shape.width).
// Launch: gridDim.y is 1, and the gridDim.x blocks share the work. Requires kBlockThreads threads
// per block, but no shared memory or cooperative launch.
__global__ void __launch_bounds__(kBlockThreads)
    augment_images(TrainingState training, Batch batch, DeviceImageView source, Shape shape,
                   std::uint16_t* output) {
  const int height = shape.height, width = shape.width;
  MultiBlockGroup::this_group().for_each_float4(
      batch.n_rows * height, width, [&](int output_row, int first) {
        const int row = output_row / height;
        const image::Augmentation augmentation = batch.get_augmentation(training.scan, row);
        const std::uint16_t* source_row =
            source.images + source.get_index(batch, row) * shape.size() +
            augmentation.get_source_row(output_row % height, shape) * width;
        for (int x = first; x < math::clamp_max(first + 4, width); ++x) {
          output[output_row * width + x] = source_row[augmentation.get_source_column(x, shape)];
        }
      });
}

// Writes each branch's maps.inputs, multiplied by a dropout mask, to its layers.inputs. The two
// must be separate buffers.
// Launch: blockIdx.y indexes training.branches, and the gridDim.x blocks of a grid row share its
// work. Requires kBlockThreads threads per block, but no shared memory or cooperative launch.
__global__ void __launch_bounds__(kBlockThreads)
    apply_input_dropout(TrainingState training, Batch batch) {
  const DeviceBranch& branch = training.get_branch();
  MultiBlockGroup::this_group().for_each_float4(
      batch.n_rows, branch.layers.net.n_inputs, [&](int row, int input) {
        Float4 factors = get_dropout_factors(training.get_input_dropout(batch, row), input);
        if (input == 0) factors[0] = 1;  // the bias is never dropped
        branch.layers.inputs.float4(row, input) = branch.maps.inputs.float4(row, input) * factors;
      });
}

// Computes each branch's hidden layer from its layers.inputs. Writes the activations to
// layers.hidden and their derivatives to layers.grad_hidden.
// Launch: blockIdx.y indexes training.branches, and the gridDim.x blocks of a grid row share its
// work. Requires kBlockThreads threads per block and sizeof(TileStorage) bytes of dynamic shared
// memory, but no cooperative launch.
__global__ void __launch_bounds__(kBlockThreads)
    forward_branch_hidden(TrainingState training, Batch batch) {
  const DeviceBranch& branch = training.get_branch();
  forward_hidden(MultiBlockGroup::this_group(), branch.layers, branch.state.weights, batch.n_rows,
                 training.settings.dropout,
                 [&](int tile) { return batch.get_unit_dropout_rng(blockIdx.y, tile); });
}

// Writes each branch's layers.scores. Reads the results of forward_branch_hidden.
// Launch: blockIdx.y indexes training.branches, and the gridDim.x blocks of a grid row share its
// work. Requires kBlockThreads threads per block and sizeof(TileStorage) bytes of dynamic shared
// memory, but no cooperative launch.
__global__ void __launch_bounds__(kBlockThreads)
    forward_branch_output(TrainingState training, Batch batch) {
  const DeviceBranch& branch = training.get_branch();
  forward_output(MultiBlockGroup::this_group(), branch.layers, branch.state.weights, batch.n_rows);
}

// Sums the branches' scores and computes the gradient of the loss, with one warp per image. Reads
// the results of forward_branch_output. Writes training.scores, training.targets and
// training.grad_scores, and increments training.counters->correct_count for each correct
// prediction.
// Launch: gridDim.y is 1, and the gridDim.x blocks share the work. Requires kBlockThreads threads
// per block, but no shared memory or cooperative launch.
__global__ void __launch_bounds__(kBlockThreads)
    compute_class_loss_gradient(TrainingState training, Batch batch, DeviceImageView source) {
  const MultiBlockGroup group = MultiBlockGroup::this_group();
  const int n_classes = training.branches[0].layers.net.n_labels;
  group.warp_for_each(batch.n_rows, [&](int row) {
    const Index sample_index = source.get_index(batch, row);
    const int true_class = source.classes[sample_index];
    float *scores = &training.scores(row, 0), *targets = &training.targets(row, 0);
    for (int label = group.lane(); label < n_classes; label += kWarpSize) {
      float sum = 0;
      for (int b = 0; b < training.n_branches; ++b)
        sum += training.branches[b].layers.scores(row, label);
      scores[label] = sum;
      // The target ranking has the true class at position 1, and all other classes tied after it.
      targets[label] = label == true_class ? 1 : image::kClassPositionCount;
    }
    __syncwarp();
    if (group.lane() > 0) return;
    if (image::find_best_class(scores, n_classes, 1) == true_class)
      atomicAdd(&training.counters->correct_count, 1u);
    const math::LabelGroup<float> label_group{scores, targets, &training.grad_scores(row, 0),
                                              n_classes, 1};
    network::compute_loss_gradient(training.settings, training.output_staircase, label_group,
                                   source.weights[sample_index] / static_cast<float>(batch.n_rows),
                                   0, image::kClassPositionCount);
  });
}

// Multiplies the derivatives in each branch's layers.grad_hidden by the backpropagated
// training.grad_scores, in place. Reads the results of compute_class_loss_gradient.
// Launch: blockIdx.y indexes training.branches, and the gridDim.x blocks of a grid row share its
// work. Requires kBlockThreads threads per block and sizeof(TileStorage) bytes of dynamic shared
// memory, but no cooperative launch.
__global__ void __launch_bounds__(kBlockThreads)
    backward_branch_hidden(TrainingState training, Batch batch) {
  const DeviceBranch& branch = training.get_branch();
  backward_hidden(MultiBlockGroup::this_group(), branch.layers, branch.state.weights, batch.n_rows);
}

// Adds the gradient of each branch's network weights to state.gradient, and writes grad_inputs for
// the first batch.n_kernel_rows images. Reads the results of backward_branch_hidden.
// Launch: blockIdx.y indexes training.branches, and the gridDim.x blocks of a grid row share its
// work. Requires kBlockThreads threads per block and sizeof(TileStorage) bytes of dynamic shared
// memory, but no cooperative launch.
__global__ void __launch_bounds__(kBlockThreads)
    compute_branch_gradients(TrainingState training, Batch batch) {
  const DeviceBranch& branch = training.get_branch();
  const Layers& layers = branch.layers;
  const MultiBlockGroup group = MultiBlockGroup::this_group();
  add_gradient(group, layers, batch.n_rows, branch.state.gradient);
  group.reverse_ranks().gemm(
      view_rows(layers.grad_hidden), view_rows(layers.get_input_layer(branch.state.weights)),
      batch.n_kernel_rows, layers.net.n_inputs, layers.net.n_hidden,
      [&](int row, int input, Float4 sums) {
        branch.grad_inputs.float4(row, input) =
            sums * get_dropout_factors(training.get_input_dropout(batch, row), input);
      });
}

// Runs two independent stages, which both read the results of compute_branch_gradients. The first
// applies batch.step to each branch's network weights and zeroes state.gradient. The second
// backpropagates grad_inputs through the pooling, and writes grad_cells.
// Launch: blockIdx.y indexes training.branches, and the gridDim.x blocks of a grid row share its
// work. Requires kBlockThreads threads per block, but no shared memory or cooperative launch.
// Without the minimum block count in __launch_bounds__, ptxas spills registers on some
// architectures.
__global__ void __launch_bounds__(kBlockThreads, 3)
    update_networks_and_unpool(TrainingState training, Batch batch) {
  const DeviceBranch& branch = training.get_branch();
  const BranchMaps& maps = branch.maps;
  const MultiBlockGroup group = MultiBlockGroup::this_group();
  update_dense(group, branch.layers.net, training.settings, batch.step, branch.state);
  group.for_each(batch.n_kernel_rows * maps.n_cells, maps.n_kernels, [&](int cell_row, int kernel) {
    const int row = cell_row / maps.n_cells;
    branch.grad_cells(cell_row, kernel) = compute_cell_gradient(
        maps, &branch.grad_inputs(row, 0), row, cell_row % maps.n_cells, kernel);
  });
}

// Writes each branch's grad_kernel_ranks: the sum, over the windows that contributed to a cell, of
// the window's normalized ranks times the cell's gradient. Each image is a separate matrix product,
// which creates enough tiles to occupy the device. Reads the results of update_networks_and_unpool.
// Launch: blockIdx.y indexes training.branches, and the gridDim.x blocks of a grid row share its
// work. Requires kBlockThreads threads per block and sizeof(TileStorage) bytes of dynamic shared
// memory, but no cooperative launch.
__global__ void __launch_bounds__(kBlockThreads)
    compute_kernel_gradients(TrainingState training, Batch batch) {
  const DeviceBranch& branch = training.get_branch();
  const BranchMaps& maps = branch.maps;
  const int m = maps.n_kernels, n = maps.n_pixels;
  MultiBlockGroup::this_group().for_each_tile(
      batch.n_kernel_rows, m, n, [&](int row, int top, int left) {
        const DeviceMatrixView active_scales{&maps.active_scales(row * maps.n_windows, 0),
                                             maps.active_scales.stride};
        const DeviceMatrixView grad_cells{&branch.grad_cells(row * maps.n_cells, 0),
                                          branch.grad_cells.stride};
        const DeviceMatrixView ranks{&maps.ranks(0, row * maps.n_windows), maps.ranks.stride};
        const auto grad_windows = [=, window_to_cell = maps.window_to_cell](int window,
                                                                            int kernel) {
          return active_scales(window, kernel) * grad_cells(window_to_cell[window], kernel);
        };
        MultiBlockGroup::gemm_tile(
            view_columns(grad_windows), view_rows(ranks), m, n, maps.n_windows, top, left,
            [&](int kernel, int pixel, Float4 sums) {
              branch.grad_kernel_ranks.float4(row * m + kernel, pixel) = sums;
            });
      });
}

// Sums grad_kernel_ranks over the images, scales the sum to the whole batch and applies
// batch.kernel_step, with one warp per scan kernel. Reads the results of compute_kernel_gradients,
// and updates each branch's kernel_state in place.
// Launch: blockIdx.y indexes training.branches, and the gridDim.x blocks of a grid row share its
// work. Requires kBlockThreads threads per block, but no shared memory or cooperative launch.
__global__ void __launch_bounds__(kBlockThreads)
    update_scan_kernels(TrainingState training, Batch batch) {
  const DeviceBranch& branch = training.get_branch();
  const int n_kernels = branch.maps.n_kernels, n_pixels = branch.maps.n_pixels;
  const float batch_scale = static_cast<float>(batch.n_rows) / batch.n_kernel_rows;
  const MultiBlockGroup group = MultiBlockGroup::this_group();
  group.warp_for_each(n_kernels, [&](int kernel) {
    const OptimizerState state = branch.kernel_state.offset_by(kernel * n_pixels);
    const ThreadGroup warp{group.lane(), kWarpSize};
    warp.for_each(n_pixels, [&](int pixel) {
      float sum = 0;
      for (int row = 0; row < batch.n_kernel_rows; ++row)
        sum += branch.grad_kernel_ranks(row * n_kernels + kernel, pixel);
      state.gradient[pixel] = sum * batch_scale;
    });
    __syncwarp();
    if (warp.index == 0) image::normalize_backward(state.weights, state.gradient, n_pixels);
    __syncwarp();
    warp.for_each(n_pixels, [&](int i) {
      state.weights[i] = batch.kernel_step.update_weight(
          state.weights[i], state.gradient[i], state.first_moments[i], state.second_moments[i]);
    });
  });
}

// Updates each branch's maps.centers and maps.scales in place, with one warp per scan kernel. The
// first `rows` rows of maps.inputs get the weight `momentum`, and must have been standardized with
// the current statistics.
// Launch: blockIdx.y indexes training.branches, and the gridDim.x blocks of a grid row share its
// work. Requires kBlockThreads threads per block, but no shared memory or cooperative launch.
__global__ void __launch_bounds__(kBlockThreads)
    update_feature_stats(TrainingState training, int rows, float momentum) {
  const BranchMaps& maps = training.get_branch().maps;
  const MultiBlockGroup group = MultiBlockGroup::this_group();
  group.warp_for_each(maps.n_kernels, [&](int kernel) {
    float sum = 0, sum_of_squares = 0;
    for (int row = group.lane(); row < rows; row += kWarpSize) {
      for (int pool = 0; pool < maps.n_pools; ++pool) {
        const float input = maps.inputs(row, 1 + pool * maps.n_kernels + kernel);
        sum += input, sum_of_squares += input * input;
      }
    }
    sum = warp_sum(sum), sum_of_squares = warp_sum(sum_of_squares);
    if (group.lane() > 0) return;
    image::update_running_stats(sum, sum_of_squares, rows * maps.n_pools, momentum,
                                maps.centers[kernel], maps.scales[kernel]);
  });
}

// Sets training.counters->diverged to 1 if a network weight is NaN or too large. It runs after each
// epoch.
// Launch: blockIdx.y indexes training.branches, and the gridDim.x blocks of a grid row share its
// work. Requires kBlockThreads threads per block, but no shared memory or cooperative launch.
__global__ void __launch_bounds__(kBlockThreads) detect_divergence(TrainingState training) {
  const DeviceBranch& branch = training.get_branch();
  flag_divergence(MultiBlockGroup::this_group(), branch.state.weights,
                  static_cast<int>(branch.layers.net.size()), &training.counters->diverged);
}

}  // namespace labelrank::cuda
