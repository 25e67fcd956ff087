// The public interface of the CUDA back end. train(), predict() and spearman_scan() take the same
// arguments as the CPU functions of those names, except that a Gpu replaces the Execution. All
// pointers are to host memory, and the results are complete when a function returns.
//
// A function that runs out of device memory throws a std::bad_alloc with a descriptive message. The
// environment variable LABELRANK_CUDA_MEMORY limits the device memory of one call, in megabytes.
#pragma once

#include <memory>
#include <mutex>

#include "labelrank/image/preference_net.hpp"
#include "labelrank/network/predict.hpp"
#include "labelrank/network/train.hpp"

namespace labelrank::cuda {

struct DeviceWeights;

// Keeps a model's weights on a GPU between predict() calls, and is thread-safe. Each call compares
// its weights with the cached ones, so a stale cache costs only an upload.
class WeightCache {
 public:
  std::shared_ptr<const DeviceWeights> load() const {
    const std::lock_guard lock(mutex_);
    return weights_;
  }
  void store(std::shared_ptr<const DeviceWeights> weights) {
    const std::lock_guard lock(mutex_);
    weights_ = std::move(weights);
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const DeviceWeights> weights_;
};

// The device and the host resources of one call.
struct Gpu {
  int index = 0;                        // the CUDA device ordinal
  Execution host;                       // the host thread count and the cancellation callback
  WeightCache* weight_cache = nullptr;  // optional; only predict() uses it
};

// Returns one line per GPU, with its name, compute capability and total memory.
std::vector<std::string> describe_gpus();

// Throws std::runtime_error, with the cause and a remedy, unless the GPU with ordinal `index`
// exists and can run this build's kernels.
void require_gpu(int index);

// Trains the Preference Neural Network of each job in place, like network::train(), but skips jobs
// with `is_speculative` set. Adds to `trained_row_count` as training progresses.
void train(std::vector<network::Job>& jobs, const Gpu& gpu,
           std::atomic<std::int64_t>& trained_row_count);

// Writes the weighted sum of the members' label scores to `scores`, of shape (features.rows,
// n_labels), like network::predict(). T is float or double.
template <class T>
void predict(const network::Encoding& encoding, const std::vector<network::EnsembleMember>& members,
             Table<T> features, Matrix<double> scores, const Gpu& gpu);

// A scan correlates filters (scan kernels) with each window of an image. Preference Net, an image
// classifier, has one branch per filter size. These are the maximum pixel count of a scan kernel,
// and the maximum number of them per scan or branch. The image functions below throw
// std::invalid_argument if either is exceeded.
constexpr Index kMaxWindowPixels = 128 * 128, kMaxKernels = 100'000;

// Writes Spearman's rho between each kernel and each window to `maps`, of shape (images.count,
// kernels.count, n_windows), like image::spearman_scan().
template <class T>
void spearman_scan(image::Images<T> images, image::Images<double> kernels, float* maps,
                   const Gpu& gpu);

// Trains the branches of a Preference Net in place, like image::train().
image::TrainingResult train(const image::LabeledImages& data,
                            const std::vector<image::Branch>& branches,
                            const network::Settings& settings, const image::ScanSettings& scan,
                            const Gpu& gpu, std::atomic<std::int64_t>& trained_image_count);

// Writes the sum of the branches' class scores to `scores`, of shape (images.count, n_labels), like
// image::predict().
void predict(const std::vector<image::Branch>& branches, image::EqualizedImages images,
             Matrix<double> scores, const Gpu& gpu);

}  // namespace labelrank::cuda
