// The kernels for node statistics and margins, and the table of all tree kernels. This file is
// compiled once per instruction set, with LABELRANK_KERNELS as the name of the table.
//
// Each row has one outcome per comparison of labels, as a 16-bit integer from -kWin (a loss) to
// kWin (a win), or kUnknown. A margin is the weighted mean of a node's known outcomes, on the same
// scale. A Vector holds kLanes floats.
#include "tree/kernels/split_search.hpp"

namespace labelrank::tree {
namespace {

// Loads kLanes outcomes and converts them to floats.
LABELRANK_INLINE Vector load_outcomes(const Outcome* outcomes) {
  VectorInts values;
  for (int lane = 0; lane < kLanes; ++lane) values[lane] = outcomes[lane];
  return __builtin_convertvector(values, Vector);
}

// Sums the weighted wins and losses of the n_rows rows in `row_indices`. Both are separate sums of
// non-negative terms, so a comparison that every row wins has losses of exactly 0. Summing the rows
// in blocks limits the rounding error.
void compute_node_stats(const PackedRows& rows, const std::int32_t* row_indices, Index n_rows,
                        NodeStats& stats) {
  constexpr Index kBlockRows = 256;
  double total_weight = 0, known_pair_weight = 0;
  stats.is_pure = stats.is_complete = true;
  for (Index begin = 0; begin < n_rows; begin += kBlockRows) {
    const Index end = begin + kBlockRows < n_rows ? begin + kBlockRows : n_rows;
    for (Index i = begin; i < end; ++i) {
      const RowHeader& header = rows[row_indices[i]];
      total_weight += header.weight;
      known_pair_weight += header.weight * header.n_known_pairs;
      stats.is_pure &= header.ranking_id == rows[row_indices[0]].ranking_id;
      stats.is_complete &= header.is_complete != 0;
    }
    for (Index offset = 0; offset < rows.n_comparisons; offset += kLanes) {
      Vector wins{}, losses{};
      for (Index i = begin; i < end; ++i) {
        const Vector outcome = load_outcomes(rows.get_outcomes(row_indices[i]) + offset);
        const Vector weight =
            outcome == kUnknown ? Vector{} : math::splat<Vector>(rows[row_indices[i]].weight);
        wins += weight * (0.5f + outcome * (0.5f / kWin));
        losses += weight * (0.5f - outcome * (0.5f / kWin));
      }
      store(stats.wins + offset, begin ? load(stats.wins + offset) + wins : wins);
      store(stats.losses + offset, begin ? load(stats.losses + offset) + losses : losses);
    }
  }
  stats.weight = static_cast<float>(total_weight);
  stats.known_pair_weight = static_cast<float>(known_pair_weight);
}

// Rounds to the nearest integer. Adding kRoundingShift leaves that integer in the low mantissa
// bits, and vectorizes on every instruction set.
LABELRANK_INLINE Outcome round_margin(float margin) {
  return static_cast<Outcome>(__builtin_bit_cast(std::uint32_t, margin + math::kRoundingShift));
}

void compute_margins(const NodeStats& stats, Index first_margin, Index n_margins,
                     const Outcome* parent_margins, Outcome* __restrict out) {
  const float *wins = stats.wins + first_margin, *losses = stats.losses + first_margin;
  for (Index i = 0; i < n_margins; ++i) {
    const float known_weight = wins[i] + losses[i], parent_margin = parent_margins[i];
    out[i] = round_margin(known_weight > 0 ? (wins[i] - losses[i]) / known_weight * kWin
                                           : parent_margin);
  }
}

void interpolate_margins(const Outcome* child_margins, const Outcome* parent_margins,
                         float child_fraction, Index n_margins, Outcome* out) {
  for (Index i = 0; i < n_margins; ++i) {
    out[i] =
        round_margin(parent_margins[i] + child_fraction * (child_margins[i] - parent_margins[i]));
  }
}

}  // namespace

extern const Kernels LABELRANK_KERNELS{compute_node_stats, compute_margins, find_best_threshold,
                                       find_random_split, interpolate_margins};

}  // namespace labelrank::tree
