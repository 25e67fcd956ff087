// Operations on a fitted forest: prediction by batched traversal, and hierarchical shrinkage.
//
// Each node stores margins: the weighted mean outcome of each comparison of labels among its
// training rows, as an integer from -kWin (all lose) to kWin (all win). A node's children have the
// indices `left` and `left + 1`, and a leaf has left == 0.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>

#include "tree/kernels.hpp"

namespace labelrank::tree {
namespace {

// Nodes are validated as they are visited, because a separate pass over all nodes would take longer
// than predicting a few rows.
void check_node_bounds(bool is_in_bounds) {
  if (!is_in_bounds) {
    throw std::invalid_argument("A tree node has a feature or child index that is out of bounds.");
  }
}

// The number of traversals that advance together, one level at a time. Their memory accesses are
// independent, so their cache misses overlap.
constexpr Index kTraversalBatchSize = 128;

// The current node of one row in one tree.
struct TraversalState {
  std::uint32_t row;   // relative to the first row of the block
  std::uint32_t node;  // an index into Forest::nodes
};

// Advances the n_active traversals in `active` to their leaves, and writes the final states to
// `finished` in no particular order. Overwrites `active`.
template <class T>
void traverse_to_leaves(const Forest& forest, Table<T> features, TraversalState* active,
                        Index n_active, TraversalState* finished) {
  const std::span<const Node> nodes = forest.nodes;
  while (n_active > 0) {
    Index n_remaining = 0;
    for (Index i = 0; i < n_active; ++i) {
      const TraversalState state = active[i];
      const Node& node = nodes[state.node];
      check_node_bounds(static_cast<std::uint32_t>(node.feature) < features.cols);
      const double value = features(state.row, node.feature);
      const bool goes_right =
          (value > node.threshold) | (std::isnan(value) & (node.missing_left == 0));
      const std::uint32_t left = node.left, child = left + goes_right;
      // A child must be stored after its parent, which also excludes cycles.
      check_node_bounds((left == 0) |
                        ((left > state.node) & (left + Index{1} < std::ssize(nodes))));
      __builtin_prefetch(nodes.data() + child);
      // To avoid a branch, both lists are written and only one of them grows.
      *finished = state;
      active[n_remaining] = {state.row, child};
      finished += left == 0;
      n_remaining += left != 0;
    }
    n_active = n_remaining;
  }
}

// Predicts the rows in [begin, end). The leaf margins are summed as integers, so the result depends
// neither on the order in which traversals finish nor on the block boundaries.
template <class T>
void predict_block(const Forest& forest, Table<T> features, const Bags* bags, Index begin,
                   Index end, Matrix<float> out, const std::atomic<bool>& cancelled) {
  const Index n_rows = end - begin, n_margins = out.cols;
  std::vector<std::int32_t> tree_counts(n_rows), margin_sums(n_rows * n_margins);
  features.data += begin * features.row_stride;
  TraversalState batch[kTraversalBatchSize], finished[kTraversalBatchSize];
  Index batch_size = 0;
  const auto flush_batch = [&] {
    traverse_to_leaves(forest, features, batch, batch_size, finished);
    for (Index i = 0; i < batch_size; ++i) {
      __builtin_prefetch(forest.margins[finished[i].node]);
      __builtin_prefetch(forest.margins[finished[i].node] + n_margins - 1);
    }
    for (Index i = 0; i < batch_size; ++i) {
      const Outcome* leaf_margins = forest.margins[finished[i].node];
      std::int32_t* row_sums = margin_sums.data() + finished[i].row * n_margins;
      for (Index j = 0; j < n_margins; ++j) row_sums[j] += leaf_margins[j];
      ++tree_counts[finished[i].row];
    }
    batch_size = 0;
  };
  for (Index tree = 0; tree < std::ssize(forest.roots) && !cancelled; ++tree) {
    for (std::uint32_t row = 0; row < n_rows; ++row) {
      batch[batch_size] = {row, static_cast<std::uint32_t>(forest.roots[tree])};
      // An out-of-bag prediction skips the trees that were trained on the row.
      batch_size += !(bags && bags->in_bag_mask[tree][bags->groups[begin + row]]);
      if (batch_size == kTraversalBatchSize) flush_batch();
    }
  }
  flush_batch();
  for (Index row = 0; row < n_rows; ++row) {
    const float scale = tree_counts[row] ? 1.0f / kWin / static_cast<float>(tree_counts[row]) : NAN;
    for (Index j = 0; j < n_margins; ++j) {
      out[begin + row][j] = static_cast<float>(margin_sums[row * n_margins + j]) * scale;
    }
  }
}

}  // namespace

// Replaces each node's margins by their weighted mean with its parent's shrunk margins. The node
// has the weight of its training rows, and the parent has the weight `strength`.
void shrink_trees(const Forest& forest, float strength, Matrix<Outcome> out,
                  const Execution& execution) {
  const Index n_trees = std::ssize(forest.roots), n_nodes = std::ssize(forest.nodes);
  const double cycles_per_tree = 1.0 * n_nodes * (20 + out.cols / 4) / n_trees;
  parallel_for_rows(n_trees, cycles_per_tree, execution, [&](Index begin, Index end) {
    for (Index tree = begin; tree < end; ++tree) {
      const Index root = forest.roots[tree];
      const Index nodes_end = tree + 1 < n_trees ? forest.roots[tree + 1] : n_nodes;
      std::memmove(out[root], forest.margins[root], out.cols * sizeof(Outcome));
      // Children are stored after their parent, so out[parent] is final when it is read.
      for (Index parent = root; parent < nodes_end; ++parent) {
        const Index left = forest.nodes[parent].left;
        if (left == 0) continue;
        check_node_bounds(left > parent && left + 1 < nodes_end);
        for (const Index child : {left, left + 1}) {
          const float weight = forest.nodes[child].weight;
          get_kernels().interpolate_margins(forest.margins[child], out[parent],
                                            strength > 0 ? weight / (weight + strength) : 1,
                                            out.cols, out[child]);
        }
      }
    }
  });
}

template <class T>
void predict_margins(const Forest& forest, Table<T> features, const Bags* bags, Matrix<float> out,
                     const Execution& execution) {
  // With fewer (row, tree) pairs than this, the calling thread predicts without starting workers.
  constexpr Index kMinParallelTraversals = 4096;
  if (features.rows * std::ssize(forest.roots) < kMinParallelTraversals) {
    return predict_block(forest, features, bags, 0, features.rows, out, std::atomic<bool>{false});
  }
  // The rows of a block traverse each tree consecutively, so a larger block reuses more cached
  // nodes. max_block_rows bounds the block's margin sums, and n_blocks is a multiple of n_threads.
  const Index n_threads = std::max(execution.n_threads, 1);
  const Index max_block_rows = 400000 / (20 + out.cols) + 1;
  const Index n_blocks = (features.rows / (max_block_rows * n_threads) + 1) * n_threads;
  run_tasks(n_blocks, execution, [&](Index block, const std::atomic<bool>& cancelled) {
    predict_block(forest, features, bags, features.rows * block / n_blocks,
                  features.rows * (block + 1) / n_blocks, out, cancelled);
  });
}

template void predict_margins(const Forest&, Table<float>, const Bags*, Matrix<float>,
                              const Execution&);
template void predict_margins(const Forest&, Table<double>, const Bags*, Matrix<float>,
                              const Execution&);

}  // namespace labelrank::tree
