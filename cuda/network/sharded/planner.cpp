// The sharded training kernel's cost model, and the greedy assignment of multiprocessors to jobs.
//
// A job is the training of one network. A shard is the range of hidden units that one block keeps
// in shared memory. A micro-batch is the rows of one forward pass.
#include "network/sharded/planner.hpp"

#include <map>
#include <optional>
#include <tuple>

namespace labelrank::cuda {
namespace {

using network::Job;

// One partition of a network into shards, with the estimated GPU cycles of an optimizer step.
struct Sharding {
  ShardLayout layout;
  int shard_count;
  double step_cycles;
};

// Returns the cycles of one optimizer step, estimated from instruction counts and barrier latency
// on compute capability 9.0. Only the ratios between results matter.
double estimate_step_cycles(const Job& job, const ShardLayout& layout, int shard_count) {
  const network::Architecture& net = job.architecture;
  const int batch_rows =
      static_cast<int>(network::BatchPartition(std::ssize(job.rows), job.settings).get_max_rows());
  const double per_micro_batch = 6000 + (shard_count > 1 ? 3000 : 0);
  const double per_row =
      0.2 * net.n_labels * std::min(net.n_labels, math::kMaxGroupSize) + 0.1 * layout.row_stride;
  const double per_unit_row = 0.5 + 0.015 * (net.n_inputs + net.n_labels) + 0.25 * net.n_tables();
  const double per_parameter = layout.has_shared_moments ? 0.4 : 0.8;
  return per_micro_batch * ceil_div(batch_rows, layout.max_rows) +
         batch_rows * (per_row + per_unit_row * layout.unit_count) +
         per_parameter * layout.parameter_count;
}

// Returns the fastest sharding with `unit_count` hidden units per shard, or no value if every
// layout exceeds `max_bytes` of shared memory.
std::optional<Sharding> find_fastest_layout(const Job& job, int unit_count, Index max_bytes) {
  const network::Architecture& net = job.architecture;
  // This lower bound also keeps the layout's sizes within an int.
  const Index min_size = unit_count * net.panel_size() / kPanelWidth + net.n_inputs + net.n_labels;
  if (min_size * Index{sizeof(float)} > max_bytes) return {};
  const int shard_count = ceil_div(net.n_hidden, unit_count);
  const Index batch_rows =
      network::BatchPartition(std::ssize(job.rows), job.settings).get_max_rows();
  std::optional<Sharding> best;
  for (int rows = network::kTileRows; rows <= kMaxShardRows; rows += network::kTileRows) {
    for (const bool has_shared_moments : {true, false}) {
      const ShardLayout layout(job, unit_count,
                               static_cast<int>(std::min<Index>(rows, get_max_useful_rows(job))),
                               has_shared_moments);
      if (layout.get_shared_bytes() > max_bytes) continue;
      const double cycles = estimate_step_cycles(job, layout, shard_count);
      if (!best || cycles < best->step_cycles) best = {layout, shard_count, cycles};
    }
    if (rows >= batch_rows) break;
  }
  return best;
}

// Returns the candidate shardings of `job`. The first uses the fewest cycles summed over its
// shards, and each later one has more shards and a shorter step than its predecessor.
std::vector<Sharding> list_shardings(const Job& job, int max_shards, Index max_bytes) {
  const int n_hidden = job.architecture.n_hidden;
  const auto get_total_cycles = [](const Sharding& sharding) {
    return sharding.step_cycles * sharding.shard_count;
  };
  std::vector<Sharding> shardings;
  for (int count = 1, last_unit_count = 0; count <= max_shards; ++count) {
    const int unit_count = round_up(ceil_div(n_hidden, count), 4);
    if (unit_count == std::exchange(last_unit_count, unit_count)) continue;
    const std::optional<Sharding> sharding = find_fastest_layout(job, unit_count, max_bytes);
    if (!sharding) continue;
    if (!shardings.empty() && get_total_cycles(*sharding) < get_total_cycles(shardings[0])) {
      shardings.clear();
    }
    if (shardings.empty() || sharding->step_cycles < shardings.back().step_cycles) {
      shardings.push_back(*sharding);
    }
  }
  return shardings;
}

// Returns the properties of `job` on which list_shardings() depends, as a cache key.
auto get_shape_key(const Job& job) {
  const network::Architecture& net = job.architecture;
  return std::tuple(net.n_inputs, net.n_tables(), net.n_bins, net.n_hidden, net.n_labels,
                    network::BatchPartition(std::ssize(job.rows), job.settings).get_max_rows(),
                    get_max_useful_rows(job), job.settings.weight_dropout > 0);
}

// A job's selected sharding and its last candidate, which both point into one list_shardings()
// result.
struct ShardingChoice {
  Job* job;
  const Sharding *sharding, *fastest_sharding;

  double estimate_cycles() const {
    const network::BatchPartition batches(std::ssize(job->rows), job->settings);
    return sharding->step_cycles * static_cast<double>(batches.count) * job->settings.n_epochs;
  }
};

int count_shards(const std::vector<ShardingChoice>& choices) {
  int count = 0;
  for (const ShardingChoice& choice : choices) count += choice.sharding->shard_count;
  return count;
}

// Repeatedly gives the slowest job more shards while multiprocessors are idle, because that job
// determines the duration of the launch.
void distribute_idle_multiprocessors(std::vector<ShardingChoice>& launch,
                                     int multiprocessor_count) {
  for (int idle_count = multiprocessor_count - count_shards(launch);;) {
    ShardingChoice& slowest = *std::max_element(launch.begin(), launch.end(), [](auto& a, auto& b) {
      return a.estimate_cycles() < b.estimate_cycles();
    });
    if (slowest.sharding == slowest.fastest_sharding) return;
    idle_count -= slowest.sharding[1].shard_count - slowest.sharding->shard_count;
    if (idle_count < 0) return;
    ++slowest.sharding;
  }
}

// Partitions `choices` into launches of about equal size, each with at most `capacity` shards.
std::vector<std::vector<ShardingChoice>> pack_launches(const std::vector<ShardingChoice>& choices,
                                                       int capacity) {
  std::vector<std::vector<ShardingChoice>> launches;
  int remaining_count = count_shards(choices), target_count = 0, count = 0;
  for (const ShardingChoice& choice : choices) {
    const int shard_count = choice.sharding->shard_count;
    if (count >= target_count || count + shard_count > capacity) {
      launches.emplace_back();
      target_count = ceil_div(remaining_count, ceil_div(remaining_count, capacity));
      count = 0;
    }
    launches.back().push_back(choice);
    count += shard_count;
    remaining_count -= shard_count;
  }
  return launches;
}

// Returns the block size of `launch`. If several blocks share a multiprocessor, smaller blocks hide
// each other's synchronization latency.
int choose_thread_count(const std::vector<ShardingChoice>& launch, int multiprocessor_count,
                        Index max_bytes) {
  constexpr Index kReservedBytes = 1024;  // per block, by the driver
  Index bytes = 0;
  for (const ShardingChoice& choice : launch)
    bytes = std::max(bytes, choice.sharding->layout.get_shared_bytes());
  const Index resident_count = std::min<Index>(
      max_bytes / (bytes + kReservedBytes), ceil_div(count_shards(launch), multiprocessor_count));
  return kMaxShardThreads / (resident_count >= 4 ? 4 : resident_count >= 2 ? 2 : 1);
}

}  // namespace

ShardPlan plan_shards(const std::vector<Job*>& jobs, int multiprocessor_count, Index max_bytes) {
  ShardPlan plan;
  std::map<decltype(get_shape_key({})), std::vector<Sharding>> shardings_by_shape;
  std::vector<ShardingChoice> choices;
  for (Job* job : jobs) {
    const auto [entry, is_new] = shardings_by_shape.try_emplace(get_shape_key(*job));
    std::vector<Sharding>& shardings = entry->second;
    if (is_new) shardings = list_shardings(*job, multiprocessor_count, max_bytes);
    if (shardings.empty()) {
      plan.oversized.push_back(job);
    } else {
      choices.push_back({job, &shardings.front(), &shardings.back()});
    }
  }

  // Single-shard jobs need no cooperative launch, so one launch can hold any number of them.
  std::vector<ShardingChoice> single_shard, multi_shard;
  for (const ShardingChoice& choice : choices)
    (choice.sharding->shard_count == 1 ? single_shard : multi_shard).push_back(choice);
  const bool use_separate_launch = static_cast<int>(single_shard.size()) > multiprocessor_count;
  std::vector<std::vector<ShardingChoice>> launches =
      pack_launches(use_separate_launch ? multi_shard : choices, multiprocessor_count);
  for (std::vector<ShardingChoice>& launch : launches)
    distribute_idle_multiprocessors(launch, multiprocessor_count);
  if (use_separate_launch) launches.push_back(single_shard);

  for (std::size_t i = 0; i < launches.size(); ++i) {
    const int thread_count = choose_thread_count(launches[i], multiprocessor_count, max_bytes);
    for (const ShardingChoice& choice : launches[i]) {
      const ShardLayout& layout = choice.sharding->layout;
      plan.planned.push_back({choice.job, ShardedJob(*choice.job, layout), static_cast<int>(i),
                              thread_count, layout.get_shared_bytes()});
    }
  }
  return plan;
}

}  // namespace labelrank::cuda
