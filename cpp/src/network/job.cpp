// Weight initialization, the divergence test and cost estimates of training jobs. The CPU and CUDA
// back ends share this code.
//
// A job is the training of one network. A panel is a block of kPanelWidth hidden units. A ramp
// table holds a learned piecewise linear function of one feature's quantile for each hidden unit.
#include <algorithm>

#include "labelrank/network/train.hpp"
#include "network/kernels.hpp"

namespace labelrank::network {

void initialize(const Architecture& architecture, const Initialization& ranges, std::uint32_t seed,
                float* weights) {
  std::fill_n(weights, architecture.size(), 0.0f);
  const math::Random random = math::Random{seed}.fork(RandomStreams::kInitialization);
  for (int unit = 0; unit < architecture.n_hidden; ++unit) {
    // Each unit has a separate stream, so its initial weights do not depend on n_hidden.
    const math::Random unit_random = random.fork(unit);
    float* column = weights + unit / kPanelWidth * architecture.panel_size() + unit % kPanelWidth;
    column[0] = ranges.bias_range * (2 * unit_random.uniform<float>(0) - 1);
    for (int row = 1; row < architecture.n_inputs + architecture.n_labels; ++row) {
      const float range = row < architecture.n_inputs ? ranges.input_range : ranges.output_range;
      column[Index{row} * kPanelWidth] = range * (2 * unit_random.uniform<float>(row) - 1);
    }
  }
}

bool has_diverged(std::span<const float> weights) {
  return get_kernels().has_diverged(weights.data(), std::ssize(weights));
}

double estimate_step_cost(const Job& job) {
  const Architecture& architecture = job.architecture;
  // Per row and panel, a ramp table costs about 3 multiply-adds and the activation about 8. The
  // optimizer costs about 5 per kPanelWidth weights.
  const double cost_per_row =
      architecture.n_panels() *
      (architecture.n_inputs + 3.0 * architecture.n_tables() + architecture.n_labels + 8);
  return cost_per_row * static_cast<double>(
                            BatchPartition(std::ssize(job.rows), job.settings).get_max_rows()) +
         5.0 * static_cast<double>(architecture.size()) / kPanelWidth;
}

double estimate_cost(const Job& job) {
  const BatchPartition batches(std::ssize(job.rows), job.settings);
  return estimate_step_cost(job) * static_cast<double>(batches.count) *
         (job.settings.n_epochs - job.first_epoch);
}

std::vector<Job*> sort_by_descending_cost(std::vector<Job>& jobs) {
  std::vector<Job*> pending_jobs;
  for (Job& job : jobs) {
    if (job.has_epochs_left()) pending_jobs.push_back(&job);
  }
  std::stable_sort(pending_jobs.begin(), pending_jobs.end(),
                   [](Job* a, Job* b) { return estimate_cost(*a) > estimate_cost(*b); });
  return pending_jobs;
}

}  // namespace labelrank::network
