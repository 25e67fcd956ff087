// Times each family of CUDA kernels through the C++ API, including host-device transfers.
#include "gpu_bench.hpp"

#include "network_problem.hpp"
#include "random_values.hpp"

namespace {

using namespace labelrank;
using namespace labelrank::network;

// Times work(gpu), after one untimed call that initializes CUDA.
template <class Work>
void time_on_gpu(benchmark::State& state, Index item_count, double flops_per_item, Work work) {
  const auto gpu = find_gpu(state);
  if (!gpu) return;
  work(*gpu);
  for (auto _ : state) work(*gpu);
  state.SetItemsProcessed(state.iterations() * item_count);
  state.counters["flops"] = benchmark::Counter(flops_per_item * item_count,
                                               benchmark::Counter::kIsIterationInvariantRate);
}

// One epoch of `n_networks` networks. Many networks get one block each; one gets many blocks.
void gpu_epoch(benchmark::State& state, int n_networks) {
  const Problem problem(state);
  std::vector<float> weights(n_networks * problem.architecture.size());
  std::vector<Job> jobs;
  for (int i = 0; i < n_networks; ++i)
    jobs.push_back(problem.make_job(&weights[i * problem.architecture.size()]));
  std::atomic<std::int64_t> trained_row_count{0};
  time_on_gpu(state, Index{n_networks} * kRows,
              problem.count_forward_flops() + problem.count_backward_flops(),
              [&](const cuda::Gpu& gpu) { cuda::train(jobs, gpu, trained_row_count); });
}

void gpu_predict(benchmark::State& state) {
  Problem problem(state);
  problem.architecture.n_ramps = 0;
  const Index n_features = problem.architecture.n_inputs - 1;
  std::vector<std::int64_t> columns(n_features);
  std::iota(columns.begin(), columns.end(), 0);
  const std::vector<double> ones(n_features, 1);
  Encoding encoding;
  encoding.columns = columns;
  encoding.centers = encoding.scales = ones;
  encoding.limit = 1;
  std::vector<float> weights(problem.architecture.size());
  const std::vector<EnsembleMember> members(
      8, {problem.architecture, problem.make_job(weights.data()).weights});
  const Table<float> features{problem.inputs.data(), kRows, n_features, problem.data.inputs.cols};
  std::vector<double> scores(kRows * problem.architecture.n_labels);
  time_on_gpu(state, kRows, members.size() * problem.count_forward_flops(),
              [&](const cuda::Gpu& gpu) {
                cuda::predict(encoding, members, features,
                              {scores.data(), kRows, problem.architecture.n_labels}, gpu);
              });
}

// The Spearman correlation of kernels (filters) with each image window. The items are windows.
void gpu_scan(benchmark::State& state) {
  const image::Shape shape{state.range(0), state.range(0)}, window{state.range(1), state.range(1)};
  const Index n_kernels = state.range(2), n_windows = shape.get_output_shape(window).size();
  const std::vector<std::uint8_t> pixels = make_random_values<std::uint8_t>(shape.size());
  const std::vector<double> kernels = make_random_values<double>(n_kernels * window.size());
  std::vector<float> maps(n_kernels * n_windows);
  time_on_gpu(state, n_windows, 2.0 * n_kernels * window.size(), [&](const cuda::Gpu& gpu) {
    cuda::spearman_scan<std::uint8_t>({pixels.data(), 1, shape},
                                      {kernels.data(), n_kernels, window}, maps.data(), gpu);
  });
}

// One epoch of the image classifier with only its branch of 5 x 5 kernels (filters), and the
// default sizes for 28 x 28 images. The reported items are images.
void gpu_preference_net(benchmark::State& state) {
  constexpr int kKernels = 64, kClasses = 10;
  const Index image_count = state.range(0);
  const image::Shape shape{28, 28};
  image::Branch branch{{5, 5}, kKernels, {{13, 13}, 3, 2, false, 0.35f}, {}};
  const Architecture& architecture = branch.architecture = {
      static_cast<int>(1 + branch.n_features()), 0, 0, 128, kClasses, false, kDefaultStaircase};
  std::vector<float> kernels = make_random_values<float>(kKernels * branch.window.size()),
                     weights(architecture.size());
  std::vector<float> centers(kKernels), scales(kKernels, 1), ones(image_count, 1);
  initialize(architecture, {0.02f, 0.1f, 1}, 0, weights.data());
  branch.kernels = kernels.data();
  branch.centers = centers.data();
  branch.scales = scales.data();
  branch.weights = weights.data();

  const std::vector<std::uint16_t> pixels =
      make_random_values<std::uint16_t>(image_count * shape.size());
  std::vector<std::int32_t> classes(image_count);
  for (Index i = 0; i < image_count; ++i) classes[i] = i % kClasses;
  const image::LabeledImages data{{pixels.data(), image_count, shape}, classes, ones};
  Settings settings;
  settings.loss = Loss::first_choice;
  settings.batch_size = 128;
  settings.learning_rate = 0.0015f;
  const double forward_flops =
      2.0 * (architecture.size() + kernels.size() * shape.get_output_shape(branch.window).size());
  std::atomic<std::int64_t> trained_image_count{0};
  time_on_gpu(state, image_count, 2 * forward_flops, [&](const cuda::Gpu& gpu) {
    cuda::train(data, {branch}, settings, {}, gpu, trained_image_count);
  });
}

BENCHMARK_CAPTURE(gpu_epoch, one_network, 1)->Apply(add_sizes);
BENCHMARK_CAPTURE(gpu_epoch, thousand_networks, 1000)->Apply(add_sizes);
BENCHMARK(gpu_predict)->Apply(add_sizes);
BENCHMARK(gpu_scan)
    ->ArgNames({"image", "side", "kernels"})
    ->ArgsProduct({{128, 2048}, {3, 5, 11, 32}, {1, 32}})
    ->Unit(benchmark::kMillisecond)
    ->UseRealTime();
BENCHMARK(gpu_preference_net)
    ->ArgName("images")
    ->Arg(256)
    ->Arg(60'000)
    ->Unit(benchmark::kMillisecond)
    ->UseRealTime();

}  // namespace
