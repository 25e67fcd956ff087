// The per-label terms of one ranking under the Plackett-Luce model, from which its likelihood,
// gradient and minorize-maximize update are computed.
//
// The model draws labels best first, each with a probability proportional to its worth among the
// remaining labels. With Breslow's approximation for ties, every label of a tie group is drawn from
// that group and all later ones. The last group is not drawn.
#pragma once

#include "rankings/sorted_labels.hpp"

namespace labelrank {

// Sets remaining_worths[g] to the total worth of the tie groups from g on, and then calls
// visit(label, group, is_drawn, exposure) for each known label. A label's exposure is the sum of
// 1 / remaining worth over the draws in which it is a candidate.
template <class Visit>
void for_each_plackett_luce_term(const SortedLabels& ranking, const double* worths,
                                 double* remaining_worths, Visit visit) {
  const int last_group = ranking.n_groups() - 1;
  double worth_sum = 0, exposure = 0;
  for (int group = last_group; group >= 0; --group) {
    for (const int label : ranking.get_group(group)) worth_sum += worths[label];
    remaining_worths[group] = worth_sum;
  }
  for (int group = 0; group <= last_group; ++group) {
    if (group < last_group) {
      exposure +=
          static_cast<double>(std::ssize(ranking.get_group(group))) / remaining_worths[group];
    }
    for (const int label : ranking.get_group(group)) {
      visit(label, group, group < last_group, exposure);
    }
  }
}

}  // namespace labelrank
