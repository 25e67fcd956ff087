// Training and prediction for Preference Net, an image classifier with one branch per kernel size.
// A branch scans the image, which means that it computes Spearman's rho between each of its kernels
// (filters) and each window. It pools the resulting maps and feeds them to a network with one
// hidden layer. The branches' scores are summed.
#pragma once

#include <atomic>
#include <vector>

#include "labelrank/image/pooling.hpp"
#include "labelrank/network/architecture.hpp"
#include "labelrank/network/settings.hpp"
#include "labelrank/runtime.hpp"

namespace labelrank::image {

// The dimensions and parameters of one branch. The network's inputs are the constant 1, followed by
// (pooled rho - center) * scale in [pool][kernel] order. architecture.n_inputs must therefore equal
// 1 + n_features(), and architecture.n_ramps, the number of quantile inputs, must be 0.
struct Branch {
  Shape window;  // the shape of each kernel; must fit inside the images
  Index n_kernels = 0;
  Pooling pooling;
  network::Architecture architecture;

  // The caller owns these arrays, and train() updates them in place.
  float* kernels = nullptr;  // (n_kernels, window.size()); a scan uses only each kernel's ranks
  float* centers = nullptr;  // (n_kernels)
  float* scales = nullptr;   // (n_kernels)
  float* weights = nullptr;  // (architecture.size())

  Index n_features() const { return pooling.get_pool_grid().size() * n_kernels; }
};

// The output of equalize_histograms(), which gives images of every pixel type one representation.
using EqualizedImages = Images<std::uint16_t>;

// The hyperparameters of the scan and of data augmentation. network::Settings has all others.
struct ScanSettings {
  float kernel_rate = 0.02f;  // the learning rate of the kernels
  int kernel_batch = 32;      // the maximum number of images per batch in the kernels' gradient
  bool standardize = true;    // update Branch::centers and Branch::scales as running statistics
  float dropout = 0;          // the dropout probability of the pooled features
  bool flip = false;          // flip each image horizontally with probability 0.5
  int shift = 0;              // the maximum random translation along each axis, in pixels
};

// The training set, as views of the caller's arrays.
struct LabeledImages {
  EqualizedImages images;
  std::span<const std::int32_t> classes;  // (images.count), values in [0, n_labels)
  std::span<const float> weights;         // (images.count), with a mean of about 1
};

// The learning curve and the final status of train().
struct TrainingResult {
  std::vector<float> accuracy;  // per epoch, measured on each training batch before its update
  bool diverged = false;        // training stopped because a weight was too large or NaN
};

// Trains all branches jointly on `data`. Requires at least one image and one branch, equal n_labels
// in all branches, and Loss::first_choice or Loss::staircase. The result does not depend on the
// thread count. Adds each batch's size to `trained_image_count`, which execution.poll may read to
// report progress.
TrainingResult train(const LabeledImages& data, const std::vector<Branch>& branches,
                     const network::Settings& settings, const ScanSettings& scan,
                     const Execution& execution, std::atomic<std::int64_t>& trained_image_count);

// Writes the sum of the branches' class scores to `scores`, of shape (images.count, n_labels).
void predict(const std::vector<Branch>& branches, EqualizedImages images, Matrix<double> scores,
             const Execution& execution);

}  // namespace labelrank::image
