// Converts records to the structs of the native core. A record is a Python dataclass instance whose
// attributes are read by name. Every size and index that native code relies on is validated.
#pragma once

#include "array_views.hpp"
#include "labelrank/network/predict.hpp"
#include "labelrank/network/train.hpp"

namespace labelrank::bindings {

// Sets `field` to the attribute `name` of `record`.
template <class T>
void read_attribute(py::handle record, const char* name, T& field) {
  field = record.attr(name).cast<T>();
}

template <class T>
void read_positive_attribute(py::handle record, const char* name, T& field) {
  read_attribute(record, name, field);
  check_positive(name, field);
}

inline math::StaircaseShape read_staircase(py::handle record) {
  math::StaircaseShape shape;
  read_positive_attribute(record, "n_steps", shape.n_steps);
  read_attribute(record, "first", shape.first);
  read_positive_attribute(record, "width", shape.width);
  read_positive_attribute(record, "steepness", shape.steepness);
  read_attribute(record, "height", shape.height);
  read_attribute(record, "base", shape.base);
  return shape;
}

// Reads a network's layer sizes and hidden activation, which is ReLU if `staircase` is None. A ramp
// is a learned piecewise linear function of one feature's quantile, with n_bins segments.
inline network::Architecture read_architecture(py::handle record) {
  const auto read_size = [&](const char* name, int min_size) {
    const int size = record.attr(name).cast<int>();
    const Index max_size = min_size + kMaxSize - 1;
    require(size >= min_size && size <= max_size, "The network's sizes are out of range: ", name,
            " must be in [", min_size, ", ", max_size, "], got ", size, ".");
    return size;
  };
  network::Architecture architecture;
  architecture.n_inputs = read_size("n_inputs", 1);
  architecture.n_ramps = read_size("n_ramps", 0);
  architecture.n_bins = read_size("n_bins", 0);
  architecture.n_hidden = read_size("n_hidden", 1);
  architecture.n_labels = read_size("n_labels", 2);
  check_range("n_ramps * (n_bins + 1)", Index{architecture.n_ramps} * (architecture.n_bins + 1), 0,
              kMaxSize - 1);
  const py::object staircase = record.attr("staircase");
  architecture.relu = staircase.is_none();
  if (!architecture.relu) architecture.staircase = read_staircase(staircase);
  return architecture;
}

// Reads all fields except `seed`, which belongs to the network's record.
inline network::Settings read_network_settings(py::handle record) {
  using network::Loss;
  static const std::map<std::string, Loss> kLosses{{"pairwise", Loss::pairwise},
                                                   {"spearman", Loss::spearman},
                                                   {"staircase", Loss::staircase},
                                                   {"first_choice", Loss::first_choice}};
  network::Settings settings;
  settings.loss = parse_enum("loss", record.attr("loss").cast<std::string>(), kLosses);
  settings.output_staircase = read_staircase(record.attr("output_staircase"));
  read_attribute(record, "discount", settings.discount);
  read_attribute(record, "straight_through_hidden", settings.straight_through_hidden);
  read_attribute(record, "straight_through_output", settings.straight_through_output);
  read_attribute(record, "adaptive", settings.adaptive);
  read_attribute(record, "anneal", settings.anneal);
  read_attribute(record, "bias", settings.bias);
  read_attribute(record, "learning_rate", settings.learning_rate);
  read_attribute(record, "ramp_rate", settings.ramp_rate);
  read_attribute(record, "weight_decay", settings.weight_decay);
  read_attribute(record, "dropout", settings.dropout);
  read_attribute(record, "weight_dropout", settings.weight_dropout);
  read_positive_attribute(record, "batch_size", settings.batch_size);
  read_attribute(record, "n_epochs", settings.n_epochs);
  read_attribute(record, "stop_at_rho", settings.stop_at_rho);
  return settings;
}

inline network::Initialization read_initialization(py::handle record) {
  network::Initialization ranges;
  read_attribute(record, "input_range", ranges.input_range);
  read_attribute(record, "output_range", ranges.output_range);
  read_attribute(record, "bias_range", ranges.bias_range);
  return ranges;
}

inline void check_matches_data(const network::Architecture& architecture,
                               const network::TrainingData& data) {
  const Index input_width = architecture.n_inputs + architecture.n_ramps;
  require(data.inputs.cols == input_width,
          "data.inputs must have n_inputs + n_ramps = ", input_width, " columns, got ",
          data.inputs.cols, ".");
  require(data.targets.cols == architecture.n_labels,
          "data.targets must have n_labels = ", architecture.n_labels, " columns, got ",
          data.targets.cols, ".");
}

inline void check_matches_encoding(const network::Architecture& architecture,
                                   const network::Encoding& encoding) {
  const Shape2D expected{encoding.n_inputs(), std::ssize(encoding.ramp_columns)};
  const Shape2D actual{architecture.n_inputs, architecture.n_ramps};
  require(actual == expected, "The network's (n_inputs, n_ramps) must be ", expected,
          " to match the encoding, got ", actual, ".");
}

inline void check_same_label_count(const network::Architecture& first,
                                   const network::Architecture& other) {
  require(first.n_labels == other.n_labels, "All networks must have the same n_labels, got ",
          first.n_labels, " and ", other.n_labels, ".");
}

// Whether native code only reads an array, or also updates it in place.
enum class Access { read_only, read_write };

// Converts the records that contain arrays. The resulting structs view those arrays, or converted
// copies of them. The reader holds a reference to each, so it must outlive the structs.
class RecordReader {
 public:
  // Reads the conversion of features to network inputs. `n_features` is the column count of the
  // table that will be encoded.
  network::Encoding read_encoding(py::handle record, Index n_features) {
    network::Encoding encoding;
    encoding.columns = read_indices<std::int64_t>(record, "columns", n_features);
    encoding.flag_columns = read_indices<std::int64_t>(record, "flag_columns", n_features);
    encoding.ramp_columns = read_indices<std::int64_t>(record, "ramp_columns", n_features);
    encoding.centers = read_span<double>(record, "centers");
    encoding.scales = read_span<double>(record, "scales");
    encoding.knots = read_matrix<double>(record, "knots");
    encoding.levels = read_matrix<double>(record, "levels");
    read_attribute(record, "limit", encoding.limit);
    const Index n_columns = std::ssize(encoding.columns);
    check_length("encoding.centers", std::ssize(encoding.centers), n_columns, "column");
    check_length("encoding.scales", std::ssize(encoding.scales), n_columns, "column");
    check_length("encoding.knots", encoding.knots.rows, std::ssize(encoding.ramp_columns),
                 "ramp column");
    require(encoding.knots.cols >= 2, "encoding.knots must have at least 2 columns, got ",
            encoding.knots.cols, ".");
    check_same_shape("encoding.knots", encoding.knots, "encoding.levels", encoding.levels);
    return encoding;
  }

  network::EnsembleMember read_ensemble_member(py::handle record) {
    network::EnsembleMember member;
    member.architecture = read_architecture(record.attr("architecture"));
    member.weights =
        read_parameters(record, "weights", member.architecture.size(), Access::read_only);
    read_attribute(record, "score_factor", member.score_factor);
    return member;
  }

  // Returns a job in which only `data` and `rows` are set.
  network::Job read_job_rows(py::handle record) {
    network::Job job;
    job.data = read_training_data(record.attr("data"));
    job.rows = read_indices<std::int32_t>(record, "rows", job.data.inputs.rows);
    require(!job.rows.empty(), "rows must contain at least one training row, got 0.");
    return job;
  }

  // Reads a job: one network, with its training rows and the optimizer state to resume from.
  // `moments` holds AdamW's two moments per weight. A speculative job runs only on idle threads.
  network::Job read_job(py::handle record) {
    const py::object network_record = record.attr("network");
    network::Job job = read_job_rows(record);
    job.architecture = read_architecture(network_record.attr("architecture"));
    check_matches_data(job.architecture, job.data);
    job.settings = read_network_settings(network_record.attr("settings"));
    read_attribute(network_record, "seed", job.settings.seed);
    read_attribute(network_record, "n_steps", job.n_steps);
    job.validation_rows =
        read_indices<std::int32_t>(record, "validation_rows", job.data.inputs.rows);
    const Index n_weights = job.architecture.size();
    job.weights = read_parameters(network_record, "weights", n_weights, Access::read_write);
    if (!network_record.attr("moments").is_none()) {
      job.moments = read_parameters(network_record, "moments", 2 * n_weights, Access::read_write);
    }
    read_attribute(record, "first_epoch", job.first_epoch);
    read_attribute(record, "is_speculative", job.is_speculative);
    require(job.first_epoch >= 0, "first_epoch must be non-negative, got ", job.first_epoch, ".");
    require(job.moments || !job.is_speculative,
            "A speculative job requires network.moments, got None.");
    return job;
  }

  // Returns the data of the float32 array `name`, which must have `expected_size` elements. With
  // Access::read_only, the caller must not write through the pointer.
  float* read_parameters(py::handle record, const char* name, Index expected_size, Access access) {
    const std::span<const float> values = read_span<float>(record, name);
    require(std::ssize(values) == expected_size,
            "The model's weights do not match its architecture: ", name, " must have ",
            expected_size, " elements, got ", values.size(), ".");
    return access == Access::read_write
               ? as_output_array<float>(name, record.attr(name)).mutable_data()
               : const_cast<float*>(values.data());
  }

  template <class T>
  Matrix<const T> read_matrix(py::handle record, const char* name) {
    return as_matrix(name, read_array<T>(record, name));
  }

 private:
  template <class T>
  Array<T> read_array(py::handle record, const char* name) {
    const Array<T> array(record.attr(name));
    referenced_arrays_.push_back(array);
    return array;
  }

  template <class T>
  std::span<const T> read_span(py::handle record, const char* name) {
    return as_span(read_array<T>(record, name));
  }

  // Reads an array of indices in [0, size).
  template <class T>
  std::span<const T> read_indices(py::handle record, const char* name, Index size) {
    const std::span<const T> indices = read_span<T>(record, name);
    check_indices(name, indices, size);
    return indices;
  }

  network::TrainingData read_training_data(py::handle record) {
    const network::TrainingData data{read_matrix<float>(record, "inputs"),
                                     read_matrix<float>(record, "targets"),
                                     read_span<float>(record, "weights")};
    check_length("data.targets", data.targets.rows, data.inputs.rows, "row of data.inputs");
    check_length("data.weights", std::ssize(data.weights), data.inputs.rows, "row of data.inputs");
    return data;
  }

  std::vector<py::object> referenced_arrays_;
};

}  // namespace labelrank::bindings
