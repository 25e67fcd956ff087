// Initializes networks, and trains a list of them in parallel on the CPU.
//
// A ramp table holds a learned piecewise linear function of one feature's quantile for each hidden
// unit.
#pragma once

#include <atomic>
#include <vector>

#include "labelrank/network/architecture.hpp"
#include "labelrank/network/settings.hpp"
#include "labelrank/runtime.hpp"

namespace labelrank::network {

// Encoded rows, as views of the caller's arrays.
struct TrainingData {
  Matrix<const float> inputs;      // (n_rows, n_inputs + n_ramps), as written by encode()
  Matrix<const float> targets;     // (n_rows, n_labels), as written by expected_positions()
  std::span<const float> weights;  // (n_rows), with a mean of about 1
};

// The inputs, state and results of training one network. The caller owns all viewed arrays.
struct Job {
  TrainingData data;  // several jobs may view the same arrays
  Architecture architecture;
  Settings settings;
  // Row indices into `data`. `rows` are trained on, and must not be empty. `validation_rows` are
  // evaluated after each epoch, and may be empty.
  std::span<const std::int32_t> rows;
  std::span<const std::int32_t> validation_rows;

  // train() updates these three in place, so that a later job can continue from them.
  float* weights = nullptr;  // (architecture.size())
  // AdamW's first and second moments, of shape (2, architecture.size()). If null, the moments start
  // at 0 and are discarded.
  float* moments = nullptr;
  std::int64_t n_steps = 0;  // the number of completed optimizer steps

  // train() appends one weighted mean Spearman rho per epoch. The training rho is measured on each
  // batch before its update.
  std::vector<float> training_rho;
  std::vector<float> validation_rho;
  bool diverged = false;  // training stopped because a weight was too large or NaN

  // The number of the settings.n_epochs epochs that are already complete, to resume a job.
  int first_epoch = 0;
  // A speculative job runs only on threads that the other jobs leave idle, and stops when those
  // jobs finish. It keeps the state of its last complete epoch, and requires `moments`. The CUDA
  // back end skips it.
  bool is_speculative = false;

  bool has_epochs_left() const { return first_epoch < settings.n_epochs; }
};

// Writes architecture.size() initial values to `weights`. Ramp tables and output biases start at 0.
void initialize(const Architecture& architecture, const Initialization& ranges, std::uint32_t seed,
                float* weights);

// Returns whether any weight is NaN or too large in magnitude for a converging network.
bool has_diverged(std::span<const float> weights);

// Returns the estimated cost of one optimizer step, in vector multiply-adds of kPanelWidth floats.
double estimate_step_cost(const Job& job);

// Returns the estimated cost of all remaining steps, in the unit of estimate_step_cost().
double estimate_cost(const Job& job);

// Returns pointers to the jobs that have epochs left, by descending estimate_cost(). Starting them
// in this order balances the load.
std::vector<Job*> sort_by_descending_cost(std::vector<Job>& jobs);

// Trains all jobs. If there are more threads than jobs, several threads split one job's hidden
// units. The result of a job that is not speculative depends neither on the other jobs nor on the
// thread count. Adds the rows trained by such jobs to `trained_row_count`, which execution.poll may
// read to report progress.
void train(std::vector<Job>& jobs, const Execution& execution,
           std::atomic<std::int64_t>& trained_row_count);

}  // namespace labelrank::network
