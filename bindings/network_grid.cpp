// The Python binding for hyperparameter search. One call initializes and trains many networks and
// predicts their test rows, without creating a Python object per network.
//
// A task is a record (a Python dataclass instance) with one train/test split and a list of network
// templates. Each combination of a task and one of its templates is one job.
#include <algorithm>
#include <memory>

#include "converters.hpp"
#include "devices.hpp"

namespace labelrank::bindings {
namespace {

using namespace network;

// The hyperparameters of a network, without data or weights.
struct NetworkTemplate {
  Architecture architecture;
  Settings settings;
  Initialization initialization;
};

// The state that a job needs for initialization and prediction, in addition to its Job.
struct JobContext {
  Initialization initialization;
  Encoding encoding;
  Table<double> test_features;
  Matrix<double> scores;               // (n_test_rows, n_labels): a slice of the task's result
  std::unique_ptr<float[]> weights{};  // owns the array that Job::weights points to
};

std::vector<NetworkTemplate> read_templates(py::handle records) {
  std::vector<NetworkTemplate> templates;
  for (const py::handle record : records) {
    templates.push_back({read_architecture(record.attr("architecture")),
                         read_network_settings(record.attr("settings")),
                         read_initialization(record.attr("initialization"))});
  }
  return templates;
}

// Writes the scores of the test rows to context.scores, or zeros if training diverged.
void predict_test_scores(const Job& job, const JobContext& context, const Execution& execution) {
  if (job.diverged) {
    std::fill_n(context.scores.data, context.scores.rows * context.scores.cols, 0.0);
  } else {
    predict(context.encoding, {{job.architecture, job.weights}}, context.test_features,
            context.scores, execution);
  }
}

// Returns a list with one score array of shape (n_templates, n_test_rows, n_labels) per task, and
// an array with the divergence flag of each job, ordered by task and then by template.
py::tuple py_train_grid(const py::list& tasks, int n_threads, const py::function& report,
                        GpuIndex gpu) {
  RecordReader reader;
  // Tasks can share one Python list of templates, so each list is converted only once.
  std::map<PyObject*, std::vector<NetworkTemplate>> template_cache;
  std::vector<Job> jobs;
  std::vector<JobContext> contexts;
  py::list task_scores;
  for (const py::handle task : tasks) {
    const py::object template_records = task.attr("templates");
    const auto [cache_entry, is_new] = template_cache.try_emplace(template_records.ptr());
    std::vector<NetworkTemplate>& templates = cache_entry->second;
    if (is_new) templates = read_templates(template_records);
    Job job = reader.read_job_rows(task);
    const Matrix<const double> test_features = reader.read_matrix<double>(task, "test_features");
    const Index n_test_rows = test_features.rows, n_features = test_features.cols;
    const Encoding encoding = reader.read_encoding(task.attr("encoding"), n_features);
    const auto seed = task.attr("seed").cast<std::uint32_t>();
    const Index n_labels = job.data.targets.cols;
    Array<double> scores({std::ssize(templates), n_test_rows, n_labels});
    task_scores.append(scores);
    double* job_scores = scores.mutable_data();
    for (const auto& [architecture, settings, initialization] : templates) {
      check_matches_data(architecture, job.data);
      check_matches_encoding(architecture, encoding);
      job.architecture = architecture;
      job.settings = settings;
      job.settings.seed = seed;
      jobs.push_back(job);
      contexts.push_back({initialization,
                          encoding,
                          {test_features.data, n_test_rows, n_features, /*row_stride=*/n_features},
                          {job_scores, n_test_rows, n_labels}});
      job_scores += n_test_rows * n_labels;
    }
  }

  const auto n_jobs = std::ssize(jobs);
  // Calls `visit` for all jobs in parallel on the CPU, and divides the threads evenly among them.
  const auto for_each_job =
      [&](const std::function<void(Job&, JobContext&, const Execution&)>& visit) {
        run_without_gil(n_threads, [&](const Execution& execution) {
          run_tasks(n_jobs, execution, [&](Index i, const std::atomic<bool>& cancelled) {
            visit(jobs[i], contexts[i],
                  {static_cast<int>(n_threads / n_jobs), make_cancellation_poll(cancelled)});
          });
        });
      };
  for_each_job([](Job& job, JobContext& context, const Execution&) {
    context.weights.reset(new float[job.architecture.size()]);
    job.weights = context.weights.get();
    initialize(job.architecture, context.initialization, job.settings.seed, job.weights);
  });
  std::atomic<std::int64_t> trained_row_count{0};
  run_on_device(
      gpu, n_threads, [&](const auto& device) { train(jobs, device, trained_row_count); },
      [&] { report(trained_row_count.load()); });
  for_each_job(predict_test_scores);

  Array<bool> diverged(n_jobs);
  std::transform(jobs.begin(), jobs.end(), diverged.mutable_data(),
                 [](const Job& job) { return job.diverged; });
  return py::make_tuple(task_scores, diverged);
}

}  // namespace

void bind_network_grid(py::module_& module) {
  module.def("train_grid", &py_train_grid, "tasks"_a, "n_threads"_a, "report"_a,
             "gpu"_a = py::none());
}

}  // namespace labelrank::bindings
