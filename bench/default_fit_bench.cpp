// Times PNNRanker's default fit through the C++ API. kStages lists the networks that it trains on
// the pendigits data set: short runs of all configurations, full runs of the best two, and the
// final networks.
#include <thread>

#include "network_problem.hpp"

#ifdef LABELRANK_WITH_CUDA
#include "gpu_bench.hpp"
#endif

namespace {

using namespace labelrank;
using namespace labelrank::network;

struct NetworkShape {
  int n_hidden, n_bins;
};

struct Stage {
  std::vector<NetworkShape> networks;
  int step_count;
};

const std::vector<Stage> kStages{
    {{{128, 8}, {64, 64}, {64, 32}, {64, 16}, {64, 0}, {64, 0}, {64, 0}}, 595},
    {{{128, 8}, {64, 64}}, 2275},
    {{{128, 8}, {128, 8}, {128, 8}, {128, 8}}, 2795}};

template <class Device>
void time_stages(benchmark::State& state, const Device& device) {
  constexpr int kBatchSize = 256, kStepsPerEpoch = kRows / kBatchSize;
  Problem problem(16, 1, 10, kBatchSize, 0);
  problem.settings.dropout = 0.1f;
  std::atomic<std::int64_t> trained_row_count{0};
  int step_count = 0;
  for (auto _ : state) {
    for (const Stage& stage : kStages) {
      problem.settings.n_epochs = (stage.step_count + kStepsPerEpoch / 2) / kStepsPerEpoch;
      step_count += problem.settings.n_epochs * kStepsPerEpoch;
      std::vector<std::vector<float>> weights;
      std::vector<Job> jobs;
      for (const NetworkShape shape : stage.networks) {
        problem.architecture.n_hidden = shape.n_hidden;
        problem.architecture.n_bins = shape.n_bins;
        jobs.push_back(problem.make_job(weights.emplace_back(problem.architecture.size()).data()));
      }
      train(jobs, device, trained_row_count);
    }
  }
  state.counters["time_per_step"] =
      benchmark::Counter(step_count, benchmark::Counter::kIsRate | benchmark::Counter::kInvert);
}

void default_fit(benchmark::State& state) {
  time_stages(state, Execution{static_cast<int>(state.range(0)), {}});
}

void add_thread_counts(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgName("cpu_threads")->Arg(1)->Arg(2);
  if (const unsigned count = std::thread::hardware_concurrency(); count > 2) benchmark->Arg(count);
}

BENCHMARK(default_fit)->Apply(add_thread_counts)->Unit(benchmark::kMillisecond)->UseRealTime();

#ifdef LABELRANK_WITH_CUDA
void gpu_default_fit(benchmark::State& state) {
  if (const auto gpu = find_gpu(state)) time_stages(state, *gpu);
}

BENCHMARK(gpu_default_fit)->MinWarmUpTime(0.1)->Unit(benchmark::kMillisecond)->UseRealTime();
#endif

}  // namespace
