// Times tree growth, tree prediction and the nearest-neighbor ranking models on one core. The
// reported items are rows.
#include <benchmark/benchmark.h>

#include <cmath>

#include "labelrank/math/random.hpp"
#include "labelrank/neighbors.hpp"
#include "labelrank/rankings.hpp"
#include "labelrank/tree.hpp"

namespace {

using namespace labelrank;

constexpr Index kFeatures = 16;

// Labels ranked by noisy sums of the features. Each is unknown with `missing_probability`.
struct Problem {
  Problem(Index n_rows, Index n_labels, float missing_probability)
      : features(n_rows * kFeatures),
        positions(n_rows * n_labels),
        weights(n_rows, 1),
        groups(n_rows) {
    std::uint32_t counter = 0;
    const auto sample_uniform = [&] { return math::Random{1}.uniform<float>(counter++); };
    for (double& value : features) value = sample_uniform();
    for (Index row = 0; row < n_rows; ++row) {
      const double* x = &features[row * kFeatures];
      double* y = &positions[row * n_labels];
      for (Index i = 0; i < n_labels; ++i) {
        y[i] = sample_uniform() < missing_probability
                   ? NAN
                   : x[i % 5] + x[i % 7] + 0.3 * sample_uniform();
      }
      for (Index i = 0; i < n_labels; ++i) {
        for (Index j = i + 1; j < n_labels; ++j) {
          outcomes.push_back(y[i] > y[j] ? tree::kWin : y[i] < y[j] ? -tree::kWin : tree::kUnknown);
        }
      }
    }
    const std::vector<double> scores = positions;
    dense_positions({scores.data(), n_rows, n_labels}, {positions.data(), n_rows, n_labels}, {});
    const Index n_pairs = n_labels * (n_labels - 1) / 2;
    training_set = {{features.data(), n_rows, kFeatures, kFeatures},
                    {outcomes.data(), n_rows, n_pairs},
                    weights,
                    n_pairs,
                    0};
  }

  std::vector<tree::Tree> grow_trees(const tree::Settings& settings, Index n_trees) const {
    const std::vector<std::uint8_t> in_bag_mask(n_trees, 1);
    return tree::grow_trees(training_set, settings, {groups, {in_bag_mask.data(), n_trees, 1}}, {});
  }

  std::vector<double> features, positions;
  std::vector<tree::Outcome> outcomes;
  std::vector<float> weights;
  std::vector<std::uint8_t> groups;
  tree::TrainingSet training_set;
};

void grow_trees(benchmark::State& state, tree::Criterion criterion) {
  const Problem problem(state.range(0), state.range(1), 0);
  std::vector<float> thetas;  // the Mallows lookup table for two labels
  for (int i = 0; i <= 256; ++i) thetas.push_back(std::log(2 * 65536.0f / std::max(i * i, 1) - 1));
  tree::Settings settings;
  settings.criterion = criterion;
  settings.thetas = thetas;
  settings.random_thresholds = criterion == tree::Criterion::pair_gini;
  if (settings.random_thresholds) settings.max_pairs = 16;
  const Index n_trees = settings.random_thresholds ? 20 : 1;
  for (auto _ : state) benchmark::DoNotOptimize(problem.grow_trees(settings, n_trees));
  state.SetItemsProcessed(state.iterations() * state.range(0) * n_trees);
}

void predict_tree(benchmark::State& state) {
  const Problem problem(state.range(0), state.range(1), 0);
  const tree::Tree grown = problem.grow_trees({}, 1)[0];
  const Index n_rows = state.range(0), n_pairs = problem.training_set.n_pairs;
  const Index n_nodes = std::ssize(grown.nodes);
  const std::int64_t root = 0;
  const tree::Forest forest{grown.nodes, {grown.margins.data(), n_nodes, n_pairs}, {&root, 1}};
  std::vector<float> out(n_rows * n_pairs);
  for (auto _ : state) {
    tree::predict_margins(forest, problem.training_set.features, nullptr,
                          {out.data(), n_rows, n_pairs}, {});
  }
  state.SetItemsProcessed(state.iterations() * n_rows);
}

// Fits a Mallows or a Plackett-Luce model to ten neighbors per query.
void fit_local_models(benchmark::State& state, bool is_mallows, float missing_probability) {
  const Index n_rows = state.range(0), n_labels = state.range(1), n_queries = n_rows / 10;
  const Problem problem(n_rows, n_labels, missing_probability);
  std::vector<std::int64_t> rows(n_rows), centers(n_queries * n_labels);
  for (Index row = 0; row < n_rows; ++row) rows[row] = row;
  std::vector<double> weights(n_rows, 1), worths(centers.size());
  const neighbors::Neighborhoods neighborhoods{
      {problem.positions.data(), n_rows, n_labels, n_labels},
      {rows.data(), n_queries, 10},
      {weights.data(), n_queries, 10}};
  for (auto _ : state) {
    if (is_mallows) {
      neighbors::fit_mallows_centers(neighborhoods, {centers.data(), n_queries, n_labels}, {});
    } else {
      neighbors::fit_plackett_luce_worths(neighborhoods, 0.03, {worths.data(), n_queries, n_labels},
                                          {});
    }
  }
  state.SetItemsProcessed(state.iterations() * n_queries);
}

void add_sizes(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgNames({"rows", "labels"})
      ->Args({10000, 5})
      ->Args({10000, 10})
      ->Unit(benchmark::kMillisecond)
      ->UseRealTime();
}

BENCHMARK_CAPTURE(grow_trees, mmdt, tree::Criterion::mallows)->Apply(add_sizes);
BENCHMARK_CAPTURE(grow_trees, igdt, tree::Criterion::pair_entropy)->Apply(add_sizes);
BENCHMARK_CAPTURE(grow_trees, forest, tree::Criterion::pair_gini)->Apply(add_sizes);
BENCHMARK(predict_tree)->Apply(add_sizes);
BENCHMARK_CAPTURE(fit_local_models, mallows, true, 0)->Apply(add_sizes);
BENCHMARK_CAPTURE(fit_local_models, mallows_incomplete, true, 0.3f)->Apply(add_sizes);
BENCHMARK_CAPTURE(fit_local_models, plackett_luce, false, 0)->Apply(add_sizes);

}  // namespace
