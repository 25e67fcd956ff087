// Times the network's CPU kernels and a whole epoch on one core. The `flops` counter includes only
// the layers' multiply-adds, so the activations, the loss and the optimizer all lower it.
//
// A tile is a block of at most kTileRows data rows, and a panel is a block of kPanelWidth hidden
// units.
#include <benchmark/benchmark.h>

#include "network/objective.hpp"
#include "network_problem.hpp"

namespace {

using namespace labelrank;
using namespace labelrank::network;

// A problem with one tile of rows whose forward pass and loss gradient are already computed.
struct TileProblem : Problem {
  explicit TileProblem(const benchmark::State& state) : Problem(state) {
    initialize(architecture, {0.5f, 0.1f, 1}, 0, weights.data());
    for (int row = 0; row < tile.rows; ++row) tile.inputs[row] = data.inputs[row];
    get_kernels().forward(architecture, weights.data(), tile, false, {});
    objective.load_tile(tile, rows.data(), 1, {});
    objective.compute_score_gradient(settings.discount);
  }

  const FlushSubnormals flush{};
  AlignedBuffer weights{architecture.size()}, gradient{architecture.size()};
  Workspace workspace{architecture.n_panels(), architecture.n_tables(), architecture.n_labels,
                      true};
  Tile tile = workspace.get_tile(kTileRows);
  Objective objective{data, settings};
};

void report_throughput(benchmark::State& state, Index item_count, double flops_per_item = 0) {
  state.SetItemsProcessed(state.iterations() * item_count);
  if (flops_per_item == 0) return;
  state.counters["flops"] = benchmark::Counter(flops_per_item * item_count,
                                               benchmark::Counter::kIsIterationInvariantRate);
}

void apply_activation(benchmark::State& state, bool relu, math::StaircaseShape staircase) {
  constexpr Index kCount = kTileRows * kPanelWidth;
  Architecture architecture;
  architecture.relu = relu;
  architecture.staircase = staircase;
  const AlignedBuffer values(kCount), derivatives(kCount);
  for (auto _ : state)
    get_kernels().activate(architecture, false, values.data(), derivatives.data(), kCount);
  report_throughput(state, kCount);
}

void forward_pass(benchmark::State& state) {
  TileProblem problem(state);
  for (auto _ : state)
    get_kernels().forward(problem.architecture, problem.weights.data(), problem.tile, false, {});
  report_throughput(state, kTileRows, problem.count_forward_flops());
}

void loss_gradient(benchmark::State& state) {
  TileProblem problem(state);
  for (auto _ : state) problem.objective.compute_score_gradient(problem.settings.discount);
  report_throughput(state, kTileRows);
}

void backward_pass(benchmark::State& state) {
  TileProblem problem(state);
  // Repeated backward passes multiply this buffer in place, so nonzero values would overflow.
  std::fill_n(problem.tile.derivatives, problem.architecture.n_panels() * kTileRows * kPanelWidth,
              0.0f);
  const Stages& stages = get_kernels().stages;
  for (auto _ : state) {
    for (int panel = 0; panel < problem.architecture.n_panels(); ++panel) {
      stages.backward_hidden(problem.architecture, problem.weights.data(), problem.tile, panel);
      stages.add_panel_gradient(problem.architecture, problem.tile, panel,
                                &problem.gradient[panel * problem.architecture.panel_size()]);
    }
  }
  report_throughput(state, kTileRows, problem.count_backward_flops());
}

void train_epoch(benchmark::State& state) {
  const Problem problem(state);
  const AlignedBuffer weights(problem.architecture.size());
  std::vector<Job> jobs{problem.make_job(weights.data())};
  std::atomic<std::int64_t> trained_row_count{0};
  for (auto _ : state) train(jobs, {}, trained_row_count);
  report_throughput(state, kRows, problem.count_forward_flops() + problem.count_backward_flops());
}

BENCHMARK_CAPTURE(apply_activation, pss_default, false, kDefaultStaircase);
BENCHMARK_CAPTURE(apply_activation, pss_sharp_1000_steps, false, {1000, 0, 1, 200});
BENCHMARK_CAPTURE(apply_activation, sigmoid, false, {});
BENCHMARK_CAPTURE(apply_activation, relu, true, {});
BENCHMARK(forward_pass)->Apply(add_sizes);
BENCHMARK(loss_gradient)->Apply(add_sizes);
BENCHMARK(backward_pass)->Apply(add_sizes);
BENCHMARK(train_epoch)->Apply(add_sizes);

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  benchmark::AddCustomContext("instructions", labelrank::get_active_isa());
  benchmark::RunSpecifiedBenchmarks();
}
