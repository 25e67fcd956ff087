// Python bindings for Preference Neural Networks: the staircase activation, feature statistics and
// encoding, weight initialization, training and prediction.
//
// A record is a Python dataclass instance whose attributes are read by name. A job is one network
// with its training rows.
#include <algorithm>

#include "converters.hpp"
#include "devices.hpp"
#include "labelrank/network/column_summary.hpp"

namespace labelrank::bindings {
namespace {

using namespace network;

Array<double> py_evaluate_staircase(const Array<double>& x, const py::object& shape_record,
                                    bool derivative, int n_threads) {
  const math::Staircase<double> staircase(read_staircase(shape_record));
  const std::span<const double> inputs = as_span(x);
  const std::vector<Index> output_shape(x.shape(), x.shape() + x.ndim());
  return compute_array<double>(
      output_shape, n_threads, [&](double* out, const Execution& execution) {
        parallel_for_rows(
            std::ssize(inputs), /*cycles_per_row=*/100, execution, [&](Index begin, Index end) {
              for (Index i = begin; i < end; ++i) {
                const math::ActivationResult<double> activation = staircase(inputs[i]);
                out[i] = derivative ? activation.derivative : activation.value;
              }
            });
      });
}

// Returns one array per field of ColumnSummary, with one element per column. `knots` (evenly spaced
// quantiles) and `levels` (their ranks, scaled to [0, 1]) instead have one row of kKnotCount values
// per column with more than two distinct values, and no rows unless `with_knots` is true.
py::tuple py_summarize_columns(const py::array& feature_array, const Array<std::int64_t>& row_array,
                               bool with_knots, int n_threads) {
  const std::vector<ColumnSummary> summaries =
      dispatch_feature_type(feature_array, [&](auto features) {
        const std::span<const std::int64_t> rows = as_span(row_array);
        check_indices("rows", rows, features.rows);
        return run_without_gil(n_threads, [&](const Execution& execution) {
          return summarize_columns(features, rows, with_knots, execution);
        });
      });
  const auto collect_field = [&]<class T>(T ColumnSummary::* field) {
    Array<T> values(std::ssize(summaries));
    std::transform(summaries.begin(), summaries.end(), values.mutable_data(), std::mem_fn(field));
    return values;
  };
  const auto stack_rows = [&](std::vector<double> ColumnSummary::* field) {
    std::vector<double> values;
    for (const ColumnSummary& summary : summaries) {
      values.insert(values.end(), (summary.*field).begin(), (summary.*field).end());
    }
    return Array<double>({std::ssize(values) / kKnotCount, kKnotCount}, values.data());
  };
  return py::make_tuple(collect_field(&ColumnSummary::count), collect_field(&ColumnSummary::min),
                        collect_field(&ColumnSummary::max),
                        collect_field(&ColumnSummary::is_multivalued),
                        collect_field(&ColumnSummary::mean), collect_field(&ColumnSummary::stddev),
                        stack_rows(&ColumnSummary::knots), stack_rows(&ColumnSummary::levels));
}

Array<float> py_encode(const py::object& encoding_record, const py::array& feature_array,
                       int n_threads) {
  return dispatch_feature_type(feature_array, [&](auto features) {
    RecordReader reader;
    const Encoding encoding = reader.read_encoding(encoding_record, features.cols);
    return compute_matrix<float>(
        features.rows, encoding.width(), n_threads,
        [&](auto out, auto& execution) { encode(encoding, features, out, execution); });
  });
}

Array<float> py_initialize(const py::object& architecture_record, const py::object& ranges_record,
                           std::uint32_t seed) {
  const Architecture architecture = read_architecture(architecture_record);
  Array<float> weights(architecture.size());
  initialize(architecture, read_initialization(ranges_record), seed, weights.mutable_data());
  return weights;
}

// Updates each network's weights and optimizer moments in place, and returns one tuple
// (training_rho, validation_rho, n_steps, diverged) per job, with one mean Spearman's rho per
// epoch. `report` receives the number of rows trained so far.
py::list py_train(const py::list& job_records, int n_threads, const py::function& report,
                  GpuIndex gpu) {
  RecordReader reader;
  std::vector<Job> jobs;
  for (const py::handle record : job_records) jobs.push_back(reader.read_job(record));

  std::atomic<std::int64_t> trained_row_count{0};
  run_on_device(
      gpu, n_threads, [&](const auto& device) { train(jobs, device, trained_row_count); },
      [&] { report(trained_row_count.load()); });

  const auto to_array = [](const std::vector<float>& values) {
    return Array<float>(std::ssize(values), values.data());
  };
  py::list results;
  for (const Job& job : jobs) {
    results.append(py::make_tuple(to_array(job.training_rho), to_array(job.validation_rho),
                                  job.n_steps, job.diverged));
  }
  return results;
}

Array<double> py_predict(const py::object& encoding_record, const py::list& network_records,
                         const py::array& feature_array, int n_threads, GpuIndex gpu,
                         WeightCache* cache) {
  require(!network_records.empty(), "networks must contain at least one network, got 0.");
  return dispatch_feature_type(feature_array, [&](auto features) {
    RecordReader reader;
    const Encoding encoding = reader.read_encoding(encoding_record, features.cols);
    std::vector<EnsembleMember> members;
    for (const py::handle record : network_records) {
      members.push_back(reader.read_ensemble_member(record));
      check_matches_encoding(members.back().architecture, encoding);
      check_same_label_count(members.front().architecture, members.back().architecture);
    }
    Array<double> result({features.rows, Index{members[0].architecture.n_labels}});
    const Matrix<double> scores = as_mutable_matrix(result);
    run_on_device(
        gpu, n_threads,
        [&](const auto& device) { predict(encoding, members, features, scores, device); },
        /*report_progress=*/{}, cache);
    return result;
  });
}

}  // namespace

void bind_network(py::module_& module) {
  py::class_<WeightCache>(module, "WeightCache").def(py::init<>());
  module.def("evaluate_staircase", &py_evaluate_staircase, "x"_a, "shape"_a, "derivative"_a,
             "n_threads"_a);
  module.def("summarize_columns", &py_summarize_columns, "features"_a, "rows"_a, "with_knots"_a,
             "n_threads"_a);
  module.def("encode", &py_encode, "encoding"_a, "features"_a, "n_threads"_a);
  module.def("initialize", &py_initialize, "architecture"_a, "ranges"_a, "seed"_a);
  module.def("train", &py_train, "jobs"_a, "n_threads"_a, "report"_a, "gpu"_a = py::none());
  module.def("predict", &py_predict, "encoding"_a, "networks"_a, "features"_a, "n_threads"_a,
             "gpu"_a = py::none(), "cache"_a = py::none());
}

}  // namespace labelrank::bindings
