// Times the Spearman scan, which correlates kernels (filters) with each window of an image, on a
// random 256 x 256 image and one core. The reported items are windows.
#include <benchmark/benchmark.h>

#include "labelrank/image/scan.hpp"
#include "random_values.hpp"

namespace {

using namespace labelrank;
using namespace labelrank::image;

template <class T>
void scan_image(benchmark::State& state) {
  const Shape shape{256, 256}, window{state.range(0), state.range(0)};
  const Index n_kernels = state.range(1), n_windows = shape.get_output_shape(window).size();
  const std::vector<T> pixels = make_random_values<T>(shape.size());
  const std::vector<double> kernels = make_random_values<double>(n_kernels * window.size());
  std::vector<float> maps(n_kernels * n_windows);
  for (auto _ : state) {
    spearman_scan<T>({pixels.data(), 1, shape}, {kernels.data(), n_kernels, window}, maps.data(),
                     {});
  }
  state.SetItemsProcessed(state.iterations() * n_windows);
}

void add_sizes(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgNames({"side", "kernels"})
      ->ArgsProduct({{2, 3, 5, 7, 9, 11, 12, 16, 32, 64}, {1, 32}})
      ->Unit(benchmark::kMillisecond)
      ->UseRealTime();
}

BENCHMARK_TEMPLATE(scan_image, std::uint8_t)->Apply(add_sizes);
BENCHMARK_TEMPLATE(scan_image, std::uint16_t)->Apply(add_sizes);
BENCHMARK_TEMPLATE(scan_image, float)->Apply(add_sizes);

}  // namespace
