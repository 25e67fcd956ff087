// Row-wise metrics of the top of a predicted ranking: the position of the best label, the regret at
// k, and the normalized discounted cumulative gain (NDCG) at k.
//
// Each label has a true cost and a predicted position. For both, lower is better and NaN is
// unknown.
#include "labelrank/rankings.hpp"
#include "rankings/position_histogram.hpp"

namespace labelrank {
namespace {

// One label's predicted position and true cost.
struct RankedLabel {
  double position, cost;

  // Orders by predicted position, and ties by descending cost, so a tie never improves a metric.
  bool operator<(const RankedLabel& other) const {
    return position < other.position || (position == other.position && cost > other.cost);
  }
};

// Computes the metrics over the labels whose cost and predicted position are both known. Its
// buffers are reused across rows.
class TopKEvaluator {
 public:
  TopKEvaluator(Index n_labels, Index k)
      : k_(k), cost_histogram_(n_labels), position_histogram_(n_labels) {}

  void load_row(Table<double> costs, Table<double> predicted, Index row) {
    labels_.clear();
    min_cost_ = INFINITY;
    for (Index column = 0; column < costs.cols; ++column) {
      const RankedLabel label{predicted(row, column), costs(row, column)};
      if (std::isnan(label.position) || std::isnan(label.cost)) continue;
      labels_.push_back(label);
      min_cost_ = std::min(min_cost_, label.cost);
    }
  }

  // Returns `metric` for the loaded row, or NaN if it is undefined.
  double compute_metric(TopKMetric metric) {
    if (labels_.size() < 2) return NAN;
    switch (metric) {
      case TopKMetric::position_of_best:
        return compute_position_of_best();
      case TopKMetric::regret:
        return compute_regret();
      default:
        return compute_ndcg();
    }
  }

 private:
  // Returns 1 plus the number of suboptimal labels that are predicted before, or tied with, the
  // first label of minimum cost. The result is NaN if all costs are equal.
  double compute_position_of_best() const {
    double best_position = INFINITY;
    for (const RankedLabel& label : labels_) {
      best_position =
          std::min(best_position, label.cost == min_cost_ ? label.position : best_position);
    }
    int n_suboptimal = 0, n_preceding = 0;
    for (const RankedLabel& label : labels_) {
      n_suboptimal += label.cost > min_cost_;
      n_preceding += (label.cost > min_cost_) & (label.position <= best_position);
    }
    return n_suboptimal > 0 ? n_preceding + 1.0 : NAN;
  }

  // Returns the minimum cost among the k labels that are predicted first, minus min_cost_.
  double compute_regret() {
    const auto top_k_end = labels_.begin() + std::min<Index>(k_, labels_.size());
    std::partial_sort(labels_.begin(), top_k_end, labels_.end());
    double min_top_k_cost = INFINITY;
    for (auto label = labels_.begin(); label < top_k_end; ++label) {
      min_top_k_cost = std::min(min_top_k_cost, label->cost);
    }
    // The comparison avoids a NaN from subtracting two infinite costs.
    return min_top_k_cost == min_cost_ ? 0 : min_top_k_cost - min_cost_;
  }

  // A label's gain is the number of labels with a higher cost. The costs must be valid positions,
  // so that a counting sort by cost gives the ideal order. A second one, by predicted position,
  // visits that order in reverse, so that labels tied in the prediction are ranked by descending
  // cost.
  double compute_ndcg() {
    const int n_known = static_cast<int>(labels_.size());
    cost_histogram_.clear();
    position_histogram_.clear();
    for (const RankedLabel& label : labels_) {
      cost_histogram_.add_label(cost_histogram_.get_bin(label.cost));
      position_histogram_.add_label(position_histogram_.get_bin(label.position));
    }
    cost_histogram_.compute_offsets();
    position_histogram_.compute_offsets();

    ideal_order_.resize(n_known);
    for (const RankedLabel& label : labels_) {
      ideal_order_[cost_histogram_.next_sorted_index(cost_histogram_.get_bin(label.cost))] = label;
    }
    double dcg = 0, ideal_dcg = 0, gain = 0;
    for (int i = n_known - 1; i >= 0; --i) {
      if (i + 1 < n_known && ideal_order_[i].cost < ideal_order_[i + 1].cost) {
        gain = n_known - 1 - i;
      }
      const int bin = position_histogram_.get_bin(ideal_order_[i].position);
      dcg += gain * get_discount(position_histogram_.next_sorted_index(bin));
      ideal_dcg += gain * get_discount(i);
    }
    return ideal_dcg > 0 ? dcg / ideal_dcg : NAN;
  }

  // Returns 1 / log2(index + 2) for a 0-based index below k, and otherwise 0. Caches the values.
  double get_discount(std::size_t index) {
    while (discounts_.size() <= index) {
      const auto next_index = std::ssize(discounts_);
      discounts_.push_back(next_index < k_ ? 1 / std::log2(next_index + 2.0) : 0);
    }
    return discounts_[index];
  }

  const Index k_;
  PositionHistogram cost_histogram_, position_histogram_;
  std::vector<RankedLabel> labels_, ideal_order_;
  std::vector<double> discounts_;
  double min_cost_ = 0;
};

}  // namespace

void compute_top_k_metric(TopKMetric measure, Table<double> costs, Table<double> predicted, Index k,
                          std::span<double> out, const Execution& execution) {
  parallel_for_rows(costs.rows, 20.0 * costs.cols, execution, [&](Index begin, Index end) {
    TopKEvaluator evaluator(costs.cols, std::max<Index>(k, 1));
    for (Index row = begin; row < end; ++row) {
      evaluator.load_row(costs, predicted, row);
      out[row] = evaluator.compute_metric(measure);
    }
  });
}

}  // namespace labelrank
