// The generated training problem and the network sizes that the CPU and GPU benchmarks share.
#pragma once

#include <benchmark/benchmark.h>

#include <numeric>

#include "labelrank/math/random.hpp"
#include "labelrank/network/train.hpp"

namespace labelrank::network {

constexpr int kRows = 8192;
const math::StaircaseShape kDefaultStaircase{2, 0, 1, 6};

// kRows random training rows and an architecture. The benchmark's arguments are the numbers of
// features, hidden units and labels, the batch size and the number of quantile bins per feature.
struct Problem {
  explicit Problem(const benchmark::State& state)
      : Problem(state.range(0), state.range(1), state.range(2), state.range(3), state.range(4)) {}

  Problem(int feature_count, int n_hidden, int n_labels, int batch_size, int n_bins) {
    architecture = {feature_count + 1, feature_count, n_bins,           n_hidden,
                    n_labels,          false,         kDefaultStaircase};
    settings.batch_size = batch_size;
    settings.discount = 0.8f;
    const Index width = architecture.n_inputs + architecture.n_ramps;
    std::uint32_t counter = 0;
    inputs.resize(kRows * width);
    targets.resize(kRows * architecture.n_labels);
    for (float& value : inputs) value = math::Random{1}.uniform<float>(counter++);
    for (float& value : targets) value = math::Random{1}.uniform<float>(counter++);
    data = {{inputs.data(), kRows, width},
            {targets.data(), kRows, architecture.n_labels},
            {unit_weights.data(), kRows}};
    std::iota(rows.begin(), rows.end(), 0);
  }

  // Initializes `weights`, and returns a job that trains them on all rows.
  Job make_job(float* weights) const {
    initialize(architecture, {0.5f, 0.1f, 1}, 0, weights);
    Job job;
    job.data = data;
    job.architecture = architecture;
    job.settings = settings;
    job.rows = {rows.data(), kRows};
    job.weights = weights;
    return job;
  }

  // Floating-point operations per row, counting only the layers' multiply-adds.
  double count_forward_flops() const {
    return 2.0 * architecture.n_hidden *
           (architecture.n_inputs + 2 * architecture.n_tables() + architecture.n_labels);
  }
  double count_backward_flops() const {
    return count_forward_flops() + 2.0 * architecture.n_hidden * architecture.n_labels;
  }

  Architecture architecture;
  Settings settings;
  std::vector<float> inputs, targets, unit_weights = std::vector<float>(kRows, 1);
  std::vector<std::int32_t> rows = std::vector<std::int32_t>(kRows);
  TrainingData data;
};

inline void add_sizes(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgNames({"features", "hidden", "labels", "batch", "bins"})
      ->Args({5, 64, 5, 32, 0})
      ->Args({16, 128, 10, 64, 0})
      ->Args({16, 512, 10, 256, 0})
      ->Args({16, 128, 10, 256, 16})
      ->Args({500, 128, 100, 256, 0})
      ->Unit(benchmark::kMicrosecond)
      ->UseRealTime();
}

}  // namespace labelrank::network
