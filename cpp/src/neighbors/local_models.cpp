// Fits a Mallows or Plackett-Luce model to the weighted rankings of each query's nearest neighbors.
//
// A Mallows model has a central ranking, its center. The completion of a partial ranking inserts
// its unknown labels so as to minimize the Kendall distance to the center. A Plackett-Luce model
// has a positive worth per label, and draws labels best first, each with a probability proportional
// to its worth among the remaining labels.
#include <numeric>

#include "labelrank/aggregate.hpp"
#include "labelrank/neighbors.hpp"
#include "neighbors/completion.hpp"
#include "rankings/plackett_luce.hpp"

namespace labelrank::neighbors {
namespace {

// The iteration limit of both models.
constexpr int kMaxIterations = 50;
// The Plackett-Luce fit stops when the relative change of every worth is below this value.
constexpr double kWorthTolerance = 1e-3;

// The rankings and weights of one query's neighbors. Its buffers are reused across queries.
struct NeighborRankings {
  explicit NeighborRankings(const Neighborhoods& neighborhoods)
      : neighborhoods(neighborhoods),
        n_labels(static_cast<int>(neighborhoods.positions.cols)),
        histogram(n_labels),
        rankings(neighborhoods.rows.cols) {}

  void load_query(Index query) {
    weights = neighborhoods.weights[query];
    for (Index i = 0; i < neighborhoods.rows.cols; ++i) {
      rankings[i].load_row(neighborhoods.positions, neighborhoods.rows[query][i], histogram);
    }
  }

  const Neighborhoods& neighborhoods;
  const int n_labels;
  PositionHistogram histogram;
  std::vector<SortedLabels> rankings;  // (n_neighbors)
  const double* weights = nullptr;     // (n_neighbors)
};

// Estimates the central ranking of a Mallows model for the query that `neighbors` has loaded.
class MallowsSolver {
 public:
  explicit MallowsSolver(const NeighborRankings& neighbors)
      : neighbors_(neighbors),
        n_labels_(neighbors.n_labels),
        completer_(n_labels_),
        center_(n_labels_),
        borda_scores_(n_labels_) {}

  // Returns the label indices, best first. The reference is valid until the next call.
  const std::vector<int>& fit_center() {
    sort_by_borda_score(/*use_completions=*/false);
    const auto is_partial = [&](const SortedLabels& ranking) {
      return ranking.labels.size() < center_.size();
    };
    if (std::any_of(neighbors_.rankings.begin(), neighbors_.rankings.end(), is_partial)) {
      iterate_completions();
    }
    if (n_labels_ <= kMaxRefinedLabels) refine_center();
    return center_;
  }

 private:
  // Sets center_ to the weighted Borda ranking of the neighbors' rankings, or of their completions.
  // In a ranking of m labels, a label scores (labels after it - labels before it) / (m + 1), so
  // rankings of any length have a comparable range, and an unknown label has the neutral score 0.
  void sort_by_borda_score(bool use_completions) {
    std::fill(borda_scores_.begin(), borda_scores_.end(), 0.0);
    for (std::size_t i = 0; i < neighbors_.rankings.size(); ++i) {
      const SortedLabels& ranking = neighbors_.rankings[i];
      const int n_ranked = use_completions ? n_labels_ : static_cast<int>(ranking.labels.size());
      const double scale = neighbors_.weights[i] / (n_ranked + 1);
      Index n_before = 0;
      const auto add_group = [&](std::span<const int> labels) {
        for (const int label : labels) {
          borda_scores_[label] += scale * (n_ranked - 2 * n_before - std::ssize(labels));
        }
        n_before += std::ssize(labels);
      };
      if (use_completions) {
        completer_.for_each_completed_group(ranking, add_group);
      } else {
        for (int group = 0; group < ranking.n_groups(); ++group) {
          add_group(ranking.get_group(group));
        }
      }
    }
    std::iota(center_.begin(), center_.end(), 0);
    std::sort(center_.begin(), center_.end(), [&](int a, int b) {
      return borda_scores_[a] > borda_scores_[b] || (borda_scores_[a] == borda_scores_[b] && a < b);
    });
  }

  // Alternates between completing the rankings toward center_ and recomputing center_ from the
  // completions, until center_ no longer changes.
  void iterate_completions() {
    for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
      previous_center_ = center_;
      completer_.set_center(center_);
      sort_by_borda_score(/*use_completions=*/true);
      if (center_ == previous_center_) break;
    }
  }

  // Reduces the weight of the observed pairs that center_ reverses, by local search.
  void refine_center() {
    wins_.assign(n_labels_ * n_labels_, 0);
    for (std::size_t i = 0; i < neighbors_.rankings.size(); ++i) {
      const SortedLabels& ranking = neighbors_.rankings[i];
      for (int group = 0; group < ranking.n_groups(); ++group) {
        for (const int winner : ranking.get_group(group)) {
          for (int j = ranking.group_offsets[group + 1]; j < ranking.group_offsets.back(); ++j) {
            wins_[winner * n_labels_ + ranking.labels[j]] += neighbors_.weights[i];
          }
        }
      }
    }
    improve_order({wins_.data(), n_labels_, n_labels_}, center_, std::atomic<bool>{false});
  }

  const NeighborRankings& neighbors_;
  const int n_labels_;
  RankingCompleter completer_;
  std::vector<int> center_, previous_center_;
  std::vector<double> borda_scores_, wins_;
};

// Estimates the Plackett-Luce worths for the query that `neighbors` has loaded, with Hunter's
// minorize-maximize algorithm. Each iteration sets a label's worth to its weighted number of draws
// divided by its exposure, the weighted sum of 1 / remaining worth over the draws in which it is a
// candidate. The Gamma prior adds `prior` to both.
class PlackettLuceSolver {
 public:
  PlackettLuceSolver(const NeighborRankings& neighbors, double prior)
      : neighbors_(neighbors),
        n_labels_(neighbors.n_labels),
        prior_(prior),
        remaining_worths_(n_labels_) {}

  // Returns one worth per label, with a mean of 1. The reference is valid until the next call.
  const std::vector<double>& fit_worths() {
    worths_.assign(n_labels_, 1);
    for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
      accumulate_statistics();
      if (update_worths() < kWorthTolerance) break;
    }
    return worths_;
  }

 private:
  void accumulate_statistics() {
    draw_counts_.assign(n_labels_, prior_);
    exposures_.assign(n_labels_, prior_);
    for (std::size_t i = 0; i < neighbors_.rankings.size(); ++i) {
      const double weight = neighbors_.weights[i];
      const auto add_term = [&](int label, int, bool is_drawn, double exposure) {
        draw_counts_[label] += weight * is_drawn;
        exposures_[label] += weight * exposure;
      };
      for_each_plackett_luce_term(neighbors_.rankings[i], worths_.data(), remaining_worths_.data(),
                                  add_term);
    }
  }

  // Returns the largest relative change of a worth.
  double update_worths() {
    double max_change = 0, worth_sum = 0;
    for (int label = 0; label < n_labels_; ++label) {
      worth_sum += draw_counts_[label] / exposures_[label];
    }
    for (int label = 0; label < n_labels_; ++label) {
      // The optimal worths have a mean of 1. Normalizing to that mean converges faster than relying
      // on the prior, which is the only term that determines their scale.
      const double worth = draw_counts_[label] / exposures_[label] * n_labels_ / worth_sum;
      max_change = std::max(max_change, std::abs(worth / worths_[label] - 1));
      worths_[label] = worth;
    }
    return max_change;
  }

  const NeighborRankings& neighbors_;
  const int n_labels_;
  const double prior_;
  std::vector<double> remaining_worths_, worths_, draw_counts_, exposures_;
};

}  // namespace

void fit_mallows_centers(const Neighborhoods& neighborhoods, Matrix<std::int64_t> out,
                         const Execution& execution) {
  const double cycles_per_query = 100.0 * neighborhoods.rows.cols * out.cols;
  parallel_for_rows(out.rows, cycles_per_query, execution, [&](Index begin, Index end) {
    NeighborRankings neighbors(neighborhoods);
    MallowsSolver solver(neighbors);
    for (Index query = begin; query < end; ++query) {
      neighbors.load_query(query);
      std::int64_t position = 0;
      for (const int label : solver.fit_center()) out[query][label] = ++position;
    }
  });
}

void fit_plackett_luce_worths(const Neighborhoods& neighborhoods, double prior, Matrix<double> out,
                              const Execution& execution) {
  const double cycles_per_query = 500.0 * neighborhoods.rows.cols * out.cols;
  parallel_for_rows(out.rows, cycles_per_query, execution, [&](Index begin, Index end) {
    NeighborRankings neighbors(neighborhoods);
    PlackettLuceSolver solver(neighbors, prior);
    for (Index query = begin; query < end; ++query) {
      neighbors.load_query(query);
      double* log_worth = out[query];
      for (const double worth : solver.fit_worths()) *log_worth++ = std::log(worth);
    }
  });
}

}  // namespace labelrank::neighbors
