// ShardUpdate, the optimizer step on one shard. It also accumulates the gradient of the ramp
// tables, as a fixed-point histogram in shared memory. `local` indexes the shard's parameters, and
// `global` indexes the weight array of network::Architecture.
//
// A shard is the range of hidden units that one block keeps in shared memory. A micro-batch is the
// rows of one forward pass. A ramp table is a piecewise linear function of one feature's quantile
// for each hidden unit, stored as n_bins + 1 rows. It is a weighted sum of ramps, where the ramp of
// row k rises from 0 at row k - 1 to 1 at row k.
#pragma once

#include "network/sharded/shard.cuh"
#include "network/update.cuh"

namespace labelrank::cuda {

class ShardUpdate {
 public:
  LABELRANK_DEVICE ShardUpdate(const Shard& shard, const MicroBatch& batch)
      : shard_(shard), batch_(batch) {}

  // Writes the weights times the batch's dropout mask to layout_.masked_weights.
  LABELRANK_DEVICE void compute_masked_weights() const {
    const Dropout dropout = get_weight_dropout();
    shard_.for_each_parameter([&](int local, int global) {
      float4_at(Shard::get_array(layout_.masked_weights + local)) =
          float4_at(Shard::get_array(layout_.weights + local)) *
          get_dropout_factors(dropout, global);
    });
  }

  // Applies the optimizer step to all parameters except the ramp tables.
  LABELRANK_DEVICE void update_dense() const {
    const network::Architecture& net = job_.net;
    const int vectors_per_row = ceil_div(shard_.unit_count, 4);
    const int layer_vectors = (net.n_inputs + net.n_labels) * vectors_per_row;
    const int bias_vectors = shard_.index == 0 ? ceil_div(net.n_labels, 4) : 0;
    shard_.block.reverse_warps().for_each(layer_vectors + bias_vectors, [&](int i) {
      const bool is_output_bias = i >= layer_vectors;
      const int row = static_cast<unsigned>(i) / static_cast<unsigned>(vectors_per_row);
      const int column = 4 * (is_output_bias ? i - layer_vectors : i - row * vectors_per_row);
      const int local =
          (is_output_bias ? layout_.bias_offset : row * layout_.weight_stride) + column;
      const int global = is_output_bias ? static_cast<int>(net.biases_offset()) + column
                                        : shard_.get_global_index(row, column);
      const Float4 gradient =
          sum_dense_gradient(local, global)
              .zero_from((is_output_bias ? net.n_labels : shard_.unit_count) - column);
      const Moments moments = get_moments(local, global);
      // Row 0 holds the hidden biases.
      update_float4(is_output_bias || row == 0 ? network::make_bias_step(settings_, batch_.step)
                                               : batch_.step,
                    gradient, Shard::get_array(layout_.weights + local), moments.first_moments,
                    moments.second_moments);
    });
  }

  // Adds each row's grad_hidden to the two table rows around each of its quantiles, in proportion
  // to their interpolation weights.
  LABELRANK_DEVICE void accumulate_histogram() const {
    const DeviceMatrixView grad_hidden = shard_.get_unit_matrix(layout_.grad_hidden);
    const DeviceMatrixView inputs = shard_.get_inputs();
    const int vectors_per_row = layout_.unit_count / 4,
              vector_count = job_.net.n_tables() * vectors_per_row;
    const int bin_stride = layout_.bin_stride, bin_count = job_.net.n_bins,
              row_count = batch_.row_count;
    const int row_step = math::clamp_min(shard_.block.count / vector_count, 1);
    const float scale = get_histogram_scale();
    shard_.block.for_each(row_step, vector_count, [&](int first_row, int vector) {
      const int table = static_cast<unsigned>(vector) / static_cast<unsigned>(vectors_per_row);
      const int unit = 4 * (vector - table * vectors_per_row), column = job_.net.n_inputs + table;
      unsigned* histogram = Shard::get_array<unsigned>(layout_.histogram + 4 * vector);
      // Each group of eight lanes starts at a different unit, so a warp covers all 32 banks.
      const int rotation = shard_.block.lane() / 8;
#pragma unroll 2
      for (int row = first_row; row < row_count; row += row_step) {
        const network::BinPosition position = network::locate_bin(inputs(row, column), bin_count);
        float values[4];  // loaded first, because the compiler cannot move a load past an atomic
#pragma unroll
        for (int i = 0; i < 4; ++i) values[i] = grad_hidden(row, unit + (i ^ rotation)) * scale;
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          unsigned* lower = histogram + position.bin * bin_stride + (i ^ rotation);
          const unsigned upper_part = round_to_integer(values[i] * position.fraction);
          atomicAdd(lower, round_to_integer(values[i]) - upper_part);
          atomicAdd(lower + bin_stride, upper_part);
        }
      }
    });
  }

  // Moves the histogram to the gradient in global memory. It runs after every micro-batch of a
  // batch except the last.
  LABELRANK_DEVICE void flush_histogram() const {
    const float inverse_scale = 1 / get_histogram_scale();
    for_each_segment([&](const Segment& segment) {
      for (int bin = segment.get_first_row(); bin < segment.end; ++bin) {
        job_.state.gradient[segment.get_global_index(bin)] =
            extract_table_gradient(segment, bin, inverse_scale);
      }
    });
  }

  // Applies the step of network::update_ramp_table() in parallel. The optimizer acts on the
  // coefficients of the mean-centered ramps: a suffix sum over a column's rows gives their
  // gradients, and a prefix sum converts their updates to those of the rows. Both sums are split
  // into segments of rows, which exchange their partial sums. Synchronizes the block twice, and
  // zeroes the histogram.
  LABELRANK_DEVICE void update_tables() const {
    const int column_count = job_.net.n_tables() * layout_.unit_count;
    const int segment_count = layout_.segment_count, sum_count = segment_count * column_count;
    float* gradient_sums = Shard::get_array(layout_.segment_sums);
    float *update_sums = gradient_sums + sum_count, *mean_sums = update_sums + sum_count;
    float* values = Shard::get_array(layout_.histogram);  // the gradients, and then the updates
    const math::OptimizerStep step = network::make_ramp_step(settings_, batch_.step);

    const float inverse_scale = 1 / get_histogram_scale();
    for_each_segment([&](const Segment& segment) {
      if (segment.index == 0) extract_table_gradient(segment, 0, inverse_scale);
      float sum = 0;
      for (int bin = segment.begin; bin < segment.end; ++bin) {
        float gradient = extract_table_gradient(segment, bin, inverse_scale);
        if (settings_.weight_dropout > 0) {
          const Dropout dropout = get_weight_dropout();
          gradient *=
              dropout.random.dropout_factor<float>(segment.get_global_index(bin), dropout.rate);
        }
        sum += values[segment.get_local_index(bin)] = gradient;
      }
      gradient_sums[segment.index * column_count + segment.column] = sum;
    });
    __syncthreads();

    const float bin_width = 1 / static_cast<float>(job_.net.n_bins);
    for_each_segment([&](const Segment& segment) {
      // The sum of a column's gradient over all table rows equals the gradient of the unit's bias.
      const int first_unit = segment.unit / 4 * 4;
      const float total_gradient =
          sum_dense_gradient(first_unit, shard_.get_global_index(0, first_unit))
              .select(segment.unit % 4);
      float suffix_sum = 0, update_sum = 0, mean_sum = 0;
      for (int i = segment_count - 1; i > segment.index; --i) {
        suffix_sum += gradient_sums[i * column_count + segment.column];
      }
      for (int bin = segment.end - 1; bin >= segment.begin; --bin) {
        const int local = segment.get_local_index(bin);
        const Moments moments =
            get_moments(layout_.table_offset + local, segment.get_global_index(bin));
        const float ramp_mean = network::get_ramp_mean(bin, bin_width);
        suffix_sum += values[local];
        const float update = step.compute_update(suffix_sum - ramp_mean * total_gradient,
                                                 *moments.first_moments, *moments.second_moments);
        update_sum += values[local] = update;
        mean_sum += ramp_mean * update;
      }
      update_sums[segment.index * column_count + segment.column] = update_sum;
      mean_sums[segment.index * column_count + segment.column] = mean_sum;
    });
    __syncthreads();

    float* weights = Shard::get_array(layout_.weights + layout_.table_offset);
    for_each_segment([&](const Segment& segment) {
      float row_update = 0;
      for (int i = 0; i < segment_count; ++i) {
        const int sum_index = i * column_count + segment.column;
        row_update += (i < segment.index ? update_sums[sum_index] : 0) - mean_sums[sum_index];
      }
      for (int bin = segment.get_first_row(); bin < segment.end; ++bin) {
        const int local = segment.get_local_index(bin);
        row_update += values[local];
        weights[local] = step.decay_factor * weights[local] - row_update;
        values[local] = 0;
      }
    });
  }

 private:
  struct Moments {
    float *first_moments, *second_moments;
  };

  // The rows in [begin, end) of one table column, which is one unit of one table. Row 0 has no
  // ramp, and belongs to segment 0.
  struct Segment {
    int index, column, unit, begin, end;
    int bin_stride, first_global;

    LABELRANK_DEVICE int get_first_row() const { return index == 0 ? 0 : begin; }
    LABELRANK_DEVICE int get_local_index(int bin) const { return bin * bin_stride + column; }
    LABELRANK_DEVICE int get_global_index(int bin) const {
      return first_global + bin * kPanelWidth;
    }
  };

  template <class Visit>
  LABELRANK_DEVICE void for_each_segment(Visit visit) const {
    const int bin_count = job_.net.n_bins, length = ceil_div(bin_count, layout_.segment_count);
    shard_.block.for_each(
        layout_.segment_count, job_.net.n_tables() * layout_.unit_count,
        [&](int index, int column) {
          const int table =
              static_cast<unsigned>(column) / static_cast<unsigned>(layout_.unit_count);
          const int unit = column - table * layout_.unit_count, begin = 1 + index * length;
          if (unit >= shard_.unit_count) return;
          visit(Segment{index, column, unit, begin, math::clamp_max(begin + length, bin_count + 1),
                        layout_.bin_stride,
                        shard_.get_global_index(shard_.get_table_panel_row(table), unit)});
        });
  }

  // Returns a power of two that scales every value of grad_hidden below 2^22, so that a sum of
  // kMaxShardRows values fits in an int.
  LABELRANK_DEVICE float get_histogram_scale() const {
    constexpr int kExponentBias = 127, kMantissaBits = 23;
    const int exponent =
        static_cast<int>(shard_.header.max_gradient_bits >> kMantissaBits) - kExponentBias;
    const int scale_exponent = math::clamp_max(21 - exponent, 100);
    return __builtin_bit_cast(float, (scale_exponent + kExponentBias) << kMantissaBits);
  }

  // Returns the nearest integer in two's complement, for a magnitude below 2^22. It is several
  // times faster than a conversion instruction.
  static LABELRANK_DEVICE unsigned round_to_integer(float value) {
    constexpr float kShift = math::kRoundingShift;
    return __builtin_bit_cast(unsigned, value + kShift) - __builtin_bit_cast(unsigned, kShift);
  }

  // Returns the gradient that the batch has accumulated for one table entry, and zeroes that entry
  // of the histogram.
  LABELRANK_DEVICE float extract_table_gradient(const Segment& segment, int bin,
                                                float inverse_scale) const {
    float& entry = *Shard::get_array(layout_.histogram + segment.get_local_index(bin));
    const float gradient = static_cast<float>(__builtin_bit_cast(int, entry)) * inverse_scale;
    entry = 0;
    return batch_.starts_batch ? gradient
                               : gradient + job_.state.gradient[segment.get_global_index(bin)];
  }

  LABELRANK_DEVICE Dropout get_weight_dropout() const {
    return {settings_.weight_dropout, batch_.streams.get_weight_dropout_rng()};
  }

  // Returns the gradient of four parameters, summed over the splits and masked by weight dropout.
  LABELRANK_DEVICE Float4 sum_dense_gradient(int local, int global) const {
    float* gradient = Shard::get_array(layout_.gradient + local);
    Float4 sum = float4_at(gradient);
    for (int i = 1; i < layout_.split_count; ++i)
      sum += float4_at(gradient + i * layout_.table_offset);
    return settings_.weight_dropout > 0 ? sum * get_dropout_factors(get_weight_dropout(), global)
                                        : sum;
  }

  LABELRANK_DEVICE Moments get_moments(int local, int global) const {
    if (!layout_.has_shared_moments)
      return {job_.state.first_moments + global, job_.state.second_moments + global};
    return {Shard::get_array(layout_.first_moments + local),
            Shard::get_array(layout_.second_moments + local)};
  }

  const Shard& shard_;
  const ShardedJob& job_ = shard_.job;
  const ShardLayout& layout_ = shard_.layout;
  const network::Settings& settings_ = job_.schedule.settings;
  const MicroBatch& batch_;
};

}  // namespace labelrank::cuda
