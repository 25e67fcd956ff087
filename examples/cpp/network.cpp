// Trains one network from C++, and scores it on held-out rows.
#include <cstdio>
#include <labelrank/network/predict.hpp>
#include <labelrank/network/train.hpp>
#include <labelrank/rankings.hpp>
#include <numeric>
#include <random>

using namespace labelrank;

int main() {
  constexpr Index kRows = 1000, kTrainingRows = 800, kFeatures = 2, kLabels = 3;
  const Execution threads{2, {}};

  // The three labels' utilities are x, y and -x * y.
  std::vector<double> x, utilities, positions(kRows * kLabels);
  std::mt19937 generator(0);
  std::normal_distribution<double> normal;
  for (Index row = 0; row < kRows; ++row) {
    const double a = normal(generator), b = normal(generator);
    x.insert(x.end(), {a, b});
    utilities.insert(utilities.end(), {a, b, -a * b});
  }
  dense_positions({utilities.data(), kRows, kLabels}, {positions.data(), kRows, kLabels}, threads);
  const Table<double> features{x.data(), kRows, kFeatures, kFeatures};
  const Table<double> truth{positions.data(), kRows, kLabels, kLabels};

  // The features are already standardized, so the encoding is the identity.
  const std::int64_t columns[] = {0, 1};
  const double centers[] = {0, 0}, scales[] = {1, 1};
  const network::Encoding encoding{{columns, 2}, {centers, 2}, {scales, 2}, 12, {}, {}, {}, {}};
  std::vector<float> inputs(kRows * encoding.width()), targets(kRows * kLabels), ones(kRows, 1);
  network::encode(encoding, features, {inputs.data(), kRows, encoding.width()}, threads);
  expected_positions(truth, {targets.data(), kRows, kLabels}, threads);

  network::Architecture net;
  net.n_inputs = encoding.n_inputs();
  net.n_hidden = 64;
  net.n_labels = kLabels;
  net.staircase = {2, 0, 1, 6};  // two steps, at 0 and 1
  std::vector<float> weights(net.size());
  network::initialize(net, {1, 0.1f, 1}, 0, weights.data());

  std::vector<std::int32_t> rows(kTrainingRows);
  std::iota(rows.begin(), rows.end(), 0);
  std::vector<network::Job> jobs(1);
  jobs[0].data = {{inputs.data(), kRows, encoding.width()},
                  {targets.data(), kRows, kLabels},
                  {ones.data(), kRows}};
  jobs[0].architecture = net;
  jobs[0].settings.learning_rate = 0.03f;
  jobs[0].settings.n_epochs = 100;
  jobs[0].rows = {rows.data(), kTrainingRows};
  jobs[0].weights = weights.data();
  std::atomic<std::int64_t> rows_done{0};
  network::train(jobs, threads, rows_done);

  std::vector<double> scores(kRows * kLabels), predicted(kRows * kLabels), taus(kRows);
  network::predict(encoding, {{net, weights.data()}}, features, {scores.data(), kRows, kLabels},
                   threads);
  dense_positions({scores.data(), kRows, kLabels}, {predicted.data(), kRows, kLabels}, threads);
  agreement(Agreement::kendall_tau, truth, {predicted.data(), kRows, kLabels, kLabels},
            {taus.data(), kRows}, threads);
  const double tau =
      std::reduce(taus.begin() + kTrainingRows, taus.end()) / (kRows - kTrainingRows);
  std::printf("Kendall tau on new rows: %.3f\n", tau);
  return tau > 0.9 ? 0 : 1;
}
