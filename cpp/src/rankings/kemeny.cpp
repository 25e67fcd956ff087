// Kemeny rank aggregation: the label order that minimizes the weight of reversed pairwise wins.
//
// wins[i][j] is the weight of the rankings in which label i precedes label j, and an order reverses
// that win if it puts j before i. The majority graph has an edge between i and j, directed by the
// majority, if wins[i][j] != wins[j][i]. Each of its strongly connected components is solved
// separately: a small one exactly by dynamic programming, and a large one approximately by local
// search.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numeric>

#include "labelrank/aggregate.hpp"

namespace labelrank {
namespace {

// Returns a row-major table of shape (2^count, n_labels) with each label's total wins against each
// subset of the labels in [first_label, first_label + count). Bit i of a subset is first_label + i.
std::vector<double> sum_wins_against_subsets(Matrix<const double> wins, int first_label,
                                             int count) {
  const Index n = wins.rows;
  std::vector<double> sums(n << count);
  for (unsigned subset = 1; subset < 1u << count; ++subset) {
    const int lowest_label = first_label + std::countr_zero(subset);
    for (Index label = 0; label < n; ++label) {
      sums[subset * n + label] =
          sums[(subset & (subset - 1)) * n + label] + wins[label][lowest_label];
    }
  }
  return sums;
}

// Returns an optimal order by dynamic programming over subsets of labels, in O(n * 2^n) time. The
// maximum weight of wins that an order of a subset agrees with is the maximum, over its first
// label, of that label's wins against the rest plus the optimum of the rest. Those wins are looked
// up in one table per half of the labels, so each table has about 2^(n / 2) rows instead of 2^n.
std::vector<int> find_optimal_order(Matrix<const double> wins) {
  const int n = static_cast<int>(wins.rows), n_lower = n / 2;
  const std::vector<double> lower_half_wins = sum_wins_against_subsets(wins, 0, n_lower);
  const std::vector<double> upper_half_wins = sum_wins_against_subsets(wins, n_lower, n - n_lower);
  std::vector<double> max_wins(std::size_t{1} << n);
  std::vector<std::uint8_t> first_labels(max_wins.size());
  for (unsigned subset = 1; subset < max_wins.size(); ++subset) {
    max_wins[subset] = -INFINITY;
    first_labels[subset] = static_cast<std::uint8_t>(std::countr_zero(subset));
    for (unsigned candidates = subset; candidates; candidates &= candidates - 1) {
      const int label = std::countr_zero(candidates);
      const unsigned rest = subset ^ (1u << label);
      const double total = max_wins[rest] +
                           lower_half_wins[(rest & ((1u << n_lower) - 1)) * n + label] +
                           upper_half_wins[(rest >> n_lower) * n + label];
      if (total > max_wins[subset]) {
        max_wins[subset] = total;
        first_labels[subset] = static_cast<std::uint8_t>(label);
      }
    }
  }
  std::vector<int> order;
  for (unsigned subset = (1u << n) - 1; subset; subset ^= 1u << order.back()) {
    order.push_back(first_labels[subset]);
  }
  return order;
}

// Moves order[source_index] to the index that reduces the weight of reversed wins the most, and
// returns whether the label moved.
bool move_to_best_index(Matrix<const double> wins, std::vector<int>& order, int source_index) {
  const int label = order[source_index], n = static_cast<int>(order.size());
  int best_index = source_index;
  double best_gain = 0;
  for (const int direction : {-1, 1}) {
    double gain = 0, total_weight = 0;
    for (int index = source_index + direction; index >= 0 && index < n; index += direction) {
      const double win_weight = wins[label][order[index]], loss_weight = wins[order[index]][label];
      gain += direction * (loss_weight - win_weight);
      total_weight += std::abs(win_weight) + std::abs(loss_weight);
      // Accepting a gain within rounding error could make the search cycle without terminating.
      if (gain > best_gain && gain > 1e-12 * total_weight) {
        best_gain = gain;
        best_index = index;
      }
    }
  }
  if (best_index == source_index) return false;
  order.erase(order.begin() + source_index);
  order.insert(order.begin() + best_index, label);
  return true;
}

// Returns the labels by descending total wins minus total losses.
std::vector<int> sort_by_net_wins(Matrix<const double> wins) {
  const int n = static_cast<int>(wins.rows);
  std::vector<double> net_wins(n);
  for (int i = 0; i < n; ++i) {
    for (int j = 0; j < n; ++j) net_wins[i] += wins[i][j] - wins[j][i];
    if (!std::isfinite(net_wins[i])) net_wins[i] = 0;
  }
  std::vector<int> order(n);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](int a, int b) { return net_wins[a] > net_wins[b]; });
  return order;
}

// Returns the strongly connected components of the majority graph, by an iterative version of
// Tarjan's algorithm. A component is listed after every component that has a majority over one of
// its labels. The search visits the labels in `order`, and each component keeps that order.
std::vector<std::vector<int>> find_components(Matrix<const double> wins,
                                              const std::vector<int>& order) {
  const int n = static_cast<int>(order.size());
  // Sentinels in low_link. `finished` exceeds every discovery index, so std::min ignores it.
  const int unvisited = -1, finished = n;
  // Nodes are indices into `order`, and an edge leads from a label to each label that has a
  // majority over it. `dfs_path` replaces the call stack, next_neighbor[node] resumes a node's loop
  // over its edges, and `node_stack` holds the visited nodes that are not yet assigned to a
  // component.
  std::vector<int> low_link(n, unvisited), discovery_index(n), next_neighbor(n), dfs_path,
      node_stack;
  std::vector<std::vector<int>> components;
  int visit_count = 0;
  const auto visit_node = [&](int node) {
    discovery_index[node] = low_link[node] = visit_count++;
    dfs_path.push_back(node);
    node_stack.push_back(node);
  };
  for (int root = 0; root < n; ++root) {
    if (low_link[root] == unvisited) visit_node(root);
    while (!dfs_path.empty()) {
      const int node = dfs_path.back(), label = order[node];
      int& neighbor = next_neighbor[node];
      for (; neighbor < n; ++neighbor) {
        if (!(wins[order[neighbor]][label] > wins[label][order[neighbor]])) continue;
        if (low_link[neighbor] == unvisited) break;
        low_link[node] = std::min(low_link[node], low_link[neighbor]);
      }
      if (neighbor < n) {
        visit_node(neighbor);
        continue;
      }
      dfs_path.pop_back();
      if (low_link[node] != discovery_index[node]) continue;
      const auto component_begin = std::find(node_stack.begin(), node_stack.end(), node);
      std::sort(component_begin, node_stack.end());
      components.emplace_back();
      for (auto member = component_begin; member != node_stack.end(); ++member) {
        low_link[*member] = finished;
        components.back().push_back(order[*member]);
      }
      node_stack.erase(component_begin, node_stack.end());
    }
  }
  return components;
}

// Sorts the labels of one component in place.
void sort_component(Matrix<const double> wins, std::vector<int>& labels,
                    const std::atomic<bool>& cancelled) {
  const Index n = std::ssize(labels);
  if (n > kMaxExactKemenyLabels) return improve_order(wins, labels, cancelled);
  std::vector<double> submatrix;
  for (const int i : labels) {
    for (const int j : labels) submatrix.push_back(wins[i][j]);
  }
  std::vector<int> order = find_optimal_order({submatrix.data(), n, n});
  for (int& index : order) index = labels[index];
  labels = order;
}

}  // namespace

void improve_order(Matrix<const double> wins, std::vector<int>& order,
                   const std::atomic<bool>& cancelled) {
  for (bool has_moved = true; has_moved;) {
    has_moved = false;
    for (int source_index = 0; source_index < static_cast<int>(order.size()) && !cancelled;
         ++source_index) {
      has_moved |= move_to_best_index(wins, order, source_index);
    }
  }
}

std::vector<int> solve_kemeny(Matrix<const double> wins, const Execution& execution) {
  std::vector<int> order;
  run_tasks(1, execution, [&](Index, const std::atomic<bool>& cancelled) {
    // An optimal order exists that agrees with every majority between different components, so the
    // components can be solved independently and concatenated.
    for (std::vector<int>& labels : find_components(wins, sort_by_net_wins(wins))) {
      if (cancelled) return;
      sort_component(wins, labels, cancelled);
      order.insert(order.end(), labels.begin(), labels.end());
    }
  });
  return order;
}

}  // namespace labelrank
