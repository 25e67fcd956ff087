// Row-wise rank correlations and distances: Kendall's tau, Spearman's rho, tau_x, the Kendall
// distance and the ranking loss.
//
// A ranking is a row of label positions: 1 is best, equal values are tied and NaN is unknown. tau_x
// is Emond and Mason's variant of Kendall's tau, in which a pair that is tied in both rankings
// counts as concordant.
#include <cstdint>

#include "labelrank/rankings.hpp"
#include "rankings/position_histogram.hpp"

namespace labelrank {
namespace {

// Up to this number of labels, the vectorized O(n^2) pair count is faster than a Fenwick tree.
constexpr int kMaxQuadraticLabels = 64;

// Counts of unordered label pairs. A pair that is tied in both rankings is in both tie counts.
struct PairCounts {
  std::int64_t concordant = 0, discordant = 0, tied_in_truth = 0, tied_in_prediction = 0;
};

// Compares two rankings over the labels that are known in both. Its buffers are reused across rows.
class RankingComparator {
 public:
  explicit RankingComparator(Index n_labels)
      : true_histogram_(n_labels),
        predicted_histogram_(n_labels),
        true_bins_(n_labels),
        predicted_bins_(n_labels) {}

  void load_row(Table<double> truth, Table<double> predicted, Index row) {
    n_known_ = 0;
    for (Index label = 0; label < truth.cols; ++label) {
      const double true_position = truth(row, label), predicted_position = predicted(row, label);
      if (std::isnan(true_position) || std::isnan(predicted_position)) continue;
      true_bins_[n_known_] = true_histogram_.get_bin(true_position);
      predicted_bins_[n_known_++] = predicted_histogram_.get_bin(predicted_position);
    }
  }

  // Returns `metric` for the loaded row, or NaN if it is undefined.
  double compute_metric(Agreement metric) {
    if (n_known_ < 2) return NAN;
    if (metric == Agreement::spearman_rho) return compute_spearman_rho();
    const PairCounts counts =
        n_known_ <= kMaxQuadraticLabels ? count_pairs_quadratic() : count_pairs_fenwick();
    const double n_pairs = 0.5 * n_known_ * (n_known_ - 1);
    const double net_concordant = static_cast<double>(counts.concordant - counts.discordant);
    const double untied_in_truth = n_pairs - static_cast<double>(counts.tied_in_truth);
    const double untied_in_prediction = n_pairs - static_cast<double>(counts.tied_in_prediction);
    const double untied_in_both = static_cast<double>(counts.concordant + counts.discordant);
    const double tied_in_both = n_pairs - untied_in_truth - untied_in_prediction + untied_in_both;
    switch (metric) {
      case Agreement::tau_x:
        return (net_concordant + tied_in_both) / n_pairs;
      case Agreement::kendall_distance:
        return 0.5 * (n_pairs - net_concordant - tied_in_both);
      case Agreement::ranking_loss:
        return untied_in_truth > 0 ? 0.5 * (1 - net_concordant / untied_in_truth) : NAN;
      default:  // Kendall's tau-b
        return compute_correlation(net_concordant, untied_in_truth, untied_in_prediction);
    }
  }

 private:
  // Returns the correlation from a dot product and two squared norms. It is NaN if the true ranking
  // is constant, and 0 if only the predicted ranking is.
  static double compute_correlation(double dot_product, double true_squared_norm,
                                    double predicted_squared_norm) {
    if (true_squared_norm == 0) return NAN;
    return predicted_squared_norm == 0
               ? 0
               : dot_product / std::sqrt(true_squared_norm * predicted_squared_norm);
  }

  void fill_histograms() {
    true_histogram_.clear();
    predicted_histogram_.clear();
    for (int i = 0; i < n_known_; ++i) {
      true_histogram_.add_label(true_bins_[i]);
      predicted_histogram_.add_label(predicted_bins_[i]);
    }
    true_histogram_.compute_offsets();
    predicted_histogram_.compute_offsets();
  }

  double compute_spearman_rho() {
    fill_histograms();
    const double mean_rank = 0.5 * (n_known_ + 1);
    double dot_product = 0, true_squared_norm = 0, predicted_squared_norm = 0;
    for (int i = 0; i < n_known_; ++i) {
      const double true_deviation = true_histogram_.get_average_rank(true_bins_[i]) - mean_rank;
      const double predicted_deviation =
          predicted_histogram_.get_average_rank(predicted_bins_[i]) - mean_rank;
      dot_product += true_deviation * predicted_deviation;
      true_squared_norm += true_deviation * true_deviation;
      predicted_squared_norm += predicted_deviation * predicted_deviation;
    }
    return compute_correlation(dot_product, true_squared_norm, predicted_squared_norm);
  }

  // Compares all ordered pairs (i, j) without branches, so that the inner loop vectorizes.
  PairCounts count_pairs_quadratic() const {
    int concordant = 0, discordant = 0, tied_in_truth = 0, tied_in_prediction = 0;
    for (int i = 0; i < n_known_; ++i) {
      for (int j = 0; j < n_known_; ++j) {
        const int precedes_in_truth = true_bins_[i] < true_bins_[j];
        concordant += precedes_in_truth & (predicted_bins_[i] < predicted_bins_[j]);
        discordant += precedes_in_truth & (predicted_bins_[i] > predicted_bins_[j]);
        tied_in_truth += true_bins_[i] == true_bins_[j];
        tied_in_prediction += predicted_bins_[i] == predicted_bins_[j];
      }
    }
    // The loops counted each tied pair twice, and each label as tied with itself.
    return {concordant, discordant, (tied_in_truth - n_known_) / 2,
            (tied_in_prediction - n_known_) / 2};
  }

  // Counts the pairs in O(n * log(n)) time. The tie groups of the true ranking are visited best
  // first, while a Fenwick tree counts the labels of earlier groups by predicted rank. Such a label
  // is concordant with the current one if its predicted rank is lower, and discordant if it is
  // higher.
  PairCounts count_pairs_fenwick() {
    fill_histograms();
    PairCounts counts;
    predicted_ranks_.resize(n_known_);
    group_sizes_.assign(n_known_, 0);
    for (int i = 0; i < n_known_; ++i) {
      const int begin = true_histogram_.get_offset(true_bins_[i]);
      counts.tied_in_truth += group_sizes_[begin];
      counts.tied_in_prediction += predicted_histogram_.get_count(predicted_bins_[i]) - 1;
      predicted_ranks_[begin + group_sizes_[begin]++] =
          predicted_histogram_.get_offset(predicted_bins_[i]);
    }
    counts.tied_in_prediction /= 2;

    fenwick_tree_.assign(n_known_ + 1, 0);
    rank_counts_.assign(n_known_, 0);
    for (int begin = 0; begin < n_known_; begin += group_sizes_[begin]) {
      const int end = begin + group_sizes_[begin];
      for (int i = begin; i < end; ++i) {
        int n_lower = 0;
        for (int node = predicted_ranks_[i]; node > 0; node &= node - 1) {
          n_lower += fenwick_tree_[node];
        }
        counts.concordant += n_lower;
        counts.discordant += begin - n_lower - rank_counts_[predicted_ranks_[i]];
      }
      for (int i = begin; i < end; ++i) {
        ++rank_counts_[predicted_ranks_[i]];
        for (int node = predicted_ranks_[i] + 1; node <= n_known_; node += node & -node) {
          ++fenwick_tree_[node];
        }
      }
    }
    return counts;
  }

  PositionHistogram true_histogram_, predicted_histogram_;
  std::vector<int> true_bins_, predicted_bins_;  // 2 * position for each of the n_known_ labels
  // The buffers of count_pairs_fenwick().
  std::vector<int> predicted_ranks_;  // in true order: the number of labels predicted before each
  std::vector<int> group_sizes_;      // the size of each true tie group, at the group's first index
  std::vector<int> fenwick_tree_;     // prefix sums of rank_counts_, with 1-based indices
  std::vector<int> rank_counts_;      // the number of visited labels with each predicted rank
  int n_known_ = 0;
};

}  // namespace

void agreement(Agreement measure, Table<double> truth, Table<double> predicted,
               std::span<double> out, const Execution& execution) {
  parallel_for_rows(truth.rows, 50.0 * truth.cols, execution, [&](Index begin, Index end) {
    RankingComparator comparator(truth.cols);
    for (Index row = begin; row < end; ++row) {
      comparator.load_row(truth, predicted, row);
      out[row] = comparator.compute_metric(measure);
    }
  });
}

}  // namespace labelrank
