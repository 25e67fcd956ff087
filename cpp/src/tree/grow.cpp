// Grows decision trees depth-first, with one tree per task.
//
// Each training row has one outcome (win, tie, loss or unknown) per comparison, such as "label i
// precedes label j". A node stores margins, the weighted means of its rows' known outcomes. Splits
// are searched on the ranks of the feature values instead of the values.
#include <algorithm>
#include <cmath>

#include "runtime/aligned_buffer.hpp"
#include "tree/splitters.hpp"

namespace labelrank::tree {
namespace {

// A chain of splits that each separate only a few rows takes quadratic time. From the depth
// kBalancingDepth on, a split must therefore give each child at least 1 / kMaxImbalance of the
// node's rows, unless no such split exists.
constexpr int kBalancingDepth = 48, kMaxImbalance = 16;

// Grows one tree on the rows in `row_indices`. Splitter is BestSplitter or RandomSplitter.
template <class Splitter>
class TreeBuilder {
 public:
  TreeBuilder(const TrainingData& data, const Settings& settings,
              std::vector<std::int32_t> row_indices, const std::atomic<bool>& cancelled)
      : training_set_(data.training_set),
        settings_(settings),
        cancelled_(cancelled),
        n_rows_(std::ssize(row_indices)),
        n_margins_(training_set_.outcomes.cols - training_set_.first_margin),
        splitter_(data, std::move(row_indices)),
        wins_(round_up_to_lanes(training_set_.outcomes.cols)),
        losses_(round_up_to_lanes(training_set_.outcomes.cols)),
        pair_sums_(2 * kMaxLanes * round_up_to_lanes(training_set_.n_pairs)),
        pairs_(round_up_to_lanes(training_set_.n_pairs + 1)),
        class_weights_(
            settings.criterion == Criterion::ranking_entropy ? 2 * data.n_distinct_rankings() : 0) {
    context_.settings = &settings;
    context_.thetas = settings.thetas.data();
    context_.n_thetas = std::ssize(settings.thetas);
    context_.rows = data.get_packed_rows();
    context_.node_stats.wins = wins_.data();
    context_.node_stats.losses = losses_.data();
    context_.pairs = pairs_.data();
    context_.prior_weight = settings.prior_weight * static_cast<float>(training_set_.n_pairs);
    context_.pair_sums = pair_sums_.data();
    context_.class_weights = class_weights_.data();
  }

  // Returns the tree, and may be called only once. An explicit stack replaces recursion, so that a
  // deep tree cannot overflow the call stack.
  Tree build_tree(math::Random random) {
    const std::vector<Outcome> zero_margins(n_margins_);
    NodeStats& stats = context_.node_stats;
    add_nodes(1);
    std::vector<PendingNode> stack;
    if (n_rows_ > 0) stack.push_back({0, -1, 0, 0, n_rows_});
    while (!stack.empty() && !cancelled_) {
      const PendingNode node = stack.back();
      stack.pop_back();
      context_.n_rows = node.end - node.begin;
      get_kernels().compute_node_stats(context_.rows, splitter_.get_row_indices(node.begin),
                                       context_.n_rows, stats);
      tree_.nodes[node.index].weight = stats.weight;
      get_kernels().compute_margins(
          stats, training_set_.first_margin, n_margins_,
          node.parent < 0 ? zero_margins.data() : get_margins(node.parent),
          get_margins(node.index));

      const Split split = find_split(node, random.fork(node.index));
      if (split.feature < 0) continue;
      const PartitionResult partition = splitter_.partition_rows(split, node.begin, node.end);
      const Index right_begin = partition.right_begin;
      const std::int32_t left = add_nodes(2);
      // If no training row of the node has NaN, prediction sends NaN to the larger child.
      const bool is_left_larger = right_begin - node.begin >= node.end - right_begin;
      tree_.nodes[node.index] = {
          .threshold = compute_threshold(split, partition),
          .feature = split.feature,
          .left = left,
          .weight = stats.weight,
          .missing_left = partition.has_missing ? split.missing_left : is_left_larger};
      stack.push_back({left + 1, node.index, node.depth + 1, right_begin, node.end});
      stack.push_back({left, node.index, node.depth + 1, node.begin, right_begin});
    }
    return std::move(tree_);
  }

 private:
  // A node that is allocated, but whose margins and split are not yet computed.
  struct PendingNode {
    std::int32_t index, parent;  // indices into tree_.nodes; the root's parent is -1
    int depth;
    Index begin, end;  // the node's range of the splitter's row indices
  };

  Outcome* get_margins(Index node_index) { return &tree_.margins[node_index * n_margins_]; }

  // Appends `count` leaves, and returns the index of the first.
  std::int32_t add_nodes(Index count) {
    const auto first_index = static_cast<std::int32_t>(tree_.nodes.size());
    tree_.nodes.resize(first_index + count);
    tree_.margins.resize((first_index + count) * n_margins_);
    return first_index;
  }

  // Returns the best split of `node`, or a split with feature -1 if the node must remain a leaf.
  Split find_split(const PendingNode& node, math::Random random) {
    if (context_.node_stats.is_pure || node.depth >= settings_.max_depth ||
        context_.n_rows < settings_.min_split_rows ||
        context_.n_rows / 2 < settings_.min_leaf_rows || !select_pairs(random.fork(0))) {
      return {};
    }
    const Index min_leaf_rows = settings_.min_leaf_rows;
    context_.min_leaf_rows = node.depth < kBalancingDepth
                                 ? min_leaf_rows
                                 : std::max(min_leaf_rows, context_.n_rows / kMaxImbalance);
    const Split split = splitter_.find_split(context_, node.begin, random, cancelled_);
    if (split.feature >= 0 || context_.min_leaf_rows == min_leaf_rows) return split;
    // No balanced split exists, so search again without the kMaxImbalance constraint.
    context_.min_leaf_rows = min_leaf_rows;
    return splitter_.find_split(context_, node.begin, random, cancelled_);
  }

  // Stores the impure label pairs in context_.pairs, and returns whether there are any. A pair is
  // impure if it has both wins and losses in the current node, where a tie counts as half of each.
  // If there are more than settings_.max_pairs, a partial Fisher-Yates shuffle selects a random
  // subset.
  bool select_pairs(math::Random random) {
    int n_impure_pairs = 0;
    for (std::int32_t pair = 0; pair < training_set_.n_pairs; ++pair) {
      pairs_[n_impure_pairs] = pair;
      n_impure_pairs += std::min(wins_[pair], losses_[pair]) > 0;
    }
    context_.n_pairs = std::min(n_impure_pairs, settings_.max_pairs);
    for (int i = 0; i < context_.n_pairs && n_impure_pairs > context_.n_pairs; ++i) {
      std::swap(pairs_[i], pairs_[i + random.uniform_int(n_impure_pairs - i, i)]);
    }
    return n_impure_pairs > 0;
  }

  // Converts the split's threshold from a rank to a feature value, by interpolating between the
  // values of the two adjacent rows.
  double compute_threshold(const Split& split, const PartitionResult& partition) const {
    // An infinite threshold separates the rows with NaN from all others.
    if (partition.first_above.rank == kMissingRank) return INFINITY;
    const double below = training_set_.features(partition.last_below.row, split.feature);
    const double above = training_set_.features(partition.first_above.row, split.feature);
    const double fraction = Splitter::get_threshold_fraction(split, partition);
    const double threshold = below * (1 - fraction) + above * fraction;
    // Rounding can move the result out of [below, above), which would change the partition.
    return threshold >= below && threshold < above ? threshold : below;
  }

  const TrainingSet& training_set_;
  const Settings& settings_;
  const std::atomic<bool>& cancelled_;
  const Index n_rows_, n_margins_;
  Splitter splitter_;
  // The storage for the arrays that context_ points to.
  AlignedBuffer wins_, losses_, pair_sums_;
  std::vector<std::int32_t> pairs_;
  std::vector<double> class_weights_;
  SplitContext context_{};
  Tree tree_;
};

}  // namespace

std::vector<Tree> grow_trees(const TrainingSet& training_set, const Settings& settings,
                             const Bags& bags, const Execution& execution) {
  const TrainingData data(training_set, settings.random_thresholds, execution);
  std::vector<Tree> trees(bags.in_bag_mask.rows);
  run_tasks(bags.in_bag_mask.rows, execution, [&](Index tree, const std::atomic<bool>& cancelled) {
    std::vector<std::int32_t> row_indices;
    for (std::int32_t row = 0; row < training_set.features.rows; ++row) {
      if (bags.in_bag_mask[tree][bags.groups[row]]) row_indices.push_back(row);
    }
    const math::Random random = math::Random{settings.seed}.fork(static_cast<std::uint32_t>(tree));
    if (settings.random_thresholds) {
      TreeBuilder<RandomSplitter> builder(data, settings, std::move(row_indices), cancelled);
      trees[tree] = builder.build_tree(random);
    } else {
      TreeBuilder<BestSplitter> builder(data, settings, std::move(row_indices), cancelled);
      trees[tree] = builder.build_tree(random);
    }
  });
  return trees;
}

}  // namespace labelrank::tree
