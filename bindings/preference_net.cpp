// Python bindings for training and prediction with Preference Net, the image classifier.
//
// A branch is a set of kernels of one size, the pooling of their correlation maps, and a network
// that scores the classes from the pooled values. A record is a Python dataclass instance whose
// attributes are read by name.
#include "labelrank/image/preference_net.hpp"

#include "converters.hpp"
#include "devices.hpp"
#include "image_views.hpp"

namespace labelrank::bindings {
namespace {

using namespace image;

// `map_shape` is the shape of the correlation maps that will be pooled.
Pooling read_pooling(py::handle record, Shape map_shape) {
  Pooling pooling;
  std::tie(pooling.grid.height, pooling.grid.width) =
      record.attr("grid").cast<std::pair<Index, Index>>();
  read_attribute(record, "span", pooling.span);
  read_attribute(record, "stride", pooling.stride);
  read_attribute(record, "maximum", pooling.maximum);
  read_attribute(record, "threshold", pooling.threshold);
  check_window_fits("pooling.grid", pooling.grid, map_shape);
  check_window_fits("pooling.span", {pooling.span, pooling.span}, pooling.grid);
  check_window_fits("pooling.stride", {pooling.stride, pooling.stride}, pooling.grid);
  return pooling;
}

// Prediction passes Access::read_only, so that it also accepts read-only, memory-mapped arrays.
std::vector<Branch> read_branches(RecordReader& reader, const py::list& records, Shape image_shape,
                                  Access access) {
  require(!records.empty(), "branches must contain at least one branch, got 0.");
  std::vector<Branch> branches;
  for (const py::handle record : records) {
    Branch& branch = branches.emplace_back();
    const Array<float> kernel_array(record.attr("kernels"));
    const Images<float> kernels = as_images("kernels", kernel_array);
    branch.window = kernels.shape;
    branch.n_kernels = kernels.count;
    check_positive("The number of kernels", branch.n_kernels);
    check_window_fits("kernels", branch.window, image_shape);
    branch.pooling =
        read_pooling(record.attr("pooling"), image_shape.get_output_shape(branch.window));
    const py::object network_record = record.attr("network");
    branch.architecture = read_architecture(network_record.attr("architecture"));
    // The inputs are the constant 1 and the pooled values, with no ramp (quantile) inputs.
    const Shape2D expected_inputs{1 + branch.n_features(), 0};
    const Shape2D actual_inputs{branch.architecture.n_inputs, branch.architecture.n_ramps};
    require(
        actual_inputs == expected_inputs,
        "The networks must match their branches' kernels and pooling: (n_inputs, n_ramps) must be ",
        expected_inputs, ", got ", actual_inputs, ".");
    check_same_label_count(branches.front().architecture, branch.architecture);
    branch.kernels =
        reader.read_parameters(record, "kernels", branch.n_kernels * branch.window.size(), access);
    branch.centers = reader.read_parameters(record, "centers", branch.n_kernels, access);
    branch.scales = reader.read_parameters(record, "scales", branch.n_kernels, access);
    branch.weights =
        reader.read_parameters(network_record, "weights", branch.architecture.size(), access);
  }
  return branches;
}

ScanSettings read_scan_settings(py::handle record) {
  ScanSettings scan;
  read_attribute(record, "kernel_rate", scan.kernel_rate);
  read_positive_attribute(record, "kernel_batch", scan.kernel_batch);
  read_attribute(record, "standardize", scan.standardize);
  read_attribute(record, "dropout", scan.dropout);
  read_attribute(record, "flip", scan.flip);
  read_attribute(record, "shift", scan.shift);
  check_range("shift", scan.shift, 0, kMaxSize - 1);
  return scan;
}

// Updates the branches' arrays in place, and returns (accuracy per epoch, diverged). `report`
// receives the number of images trained so far.
py::tuple py_train_preference_net(const Array<std::uint16_t>& images,
                                  const Array<std::int32_t>& classes, const Array<float>& weights,
                                  const py::list& branch_records, const py::object& scan_record,
                                  int n_threads, const py::function& report, GpuIndex gpu) {
  const LabeledImages data{as_images("images", images), as_span(classes), as_span(weights)};
  check_positive("The number of images", data.images.count);
  check_length("classes", std::ssize(data.classes), data.images.count, "image");
  check_length("weights", std::ssize(data.weights), data.images.count, "image");
  RecordReader reader;
  const std::vector<Branch> branches =
      read_branches(reader, branch_records, data.images.shape, Access::read_write);
  check_indices("classes", data.classes, branches[0].architecture.n_labels);
  // All branches train with the settings and seed of the first branch's network.
  const py::object network_record = branch_records[0].attr("network");
  const py::object settings_record = network_record.attr("settings");
  network::Settings settings = read_network_settings(settings_record);
  if (settings.loss != network::Loss::first_choice && settings.loss != network::Loss::staircase) {
    throw_value_error("loss must be 'first_choice' or 'staircase' for classification, got '",
                      settings_record.attr("loss").cast<std::string>(), "'.");
  }
  read_attribute(network_record, "seed", settings.seed);
  const ScanSettings scan = read_scan_settings(scan_record);

  std::atomic<std::int64_t> trained_image_count{0};
  const TrainingResult result = run_on_device(
      gpu, n_threads,
      [&](const auto& device) {
        return train(data, branches, settings, scan, device, trained_image_count);
      },
      [&] { report(trained_image_count.load()); });
  return py::make_tuple(result.accuracy, result.diverged);
}

Array<double> py_predict_preference_net(const py::list& branch_records,
                                        const Array<std::uint16_t>& image_array, int n_threads,
                                        GpuIndex gpu, WeightCache* cache) {
  const EqualizedImages images = as_images("images", image_array);
  RecordReader reader;
  const std::vector<Branch> branches =
      read_branches(reader, branch_records, images.shape, Access::read_only);
  Array<double> result({images.count, Index{branches[0].architecture.n_labels}});
  const Matrix<double> scores = as_mutable_matrix(result);
  run_on_device(
      gpu, n_threads, [&](const auto& device) { predict(branches, images, scores, device); },
      /*report_progress=*/{}, cache);
  return result;
}

}  // namespace

void bind_preference_net(py::module_& module) {
  module.def("train_preference_net", &py_train_preference_net, "images"_a, "classes"_a, "weights"_a,
             "branches"_a, "scan"_a, "n_threads"_a, "report"_a, "gpu"_a = py::none());
  module.def("predict_preference_net", &py_predict_preference_net, "branches"_a, "images"_a,
             "n_threads"_a, "gpu"_a = py::none(), "cache"_a = py::none());
}

}  // namespace labelrank::bindings
