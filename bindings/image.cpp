// Python bindings for image preprocessing, window ranks and the Spearman scan.
//
// Window ranks are the ranks of the pixels within each sliding window. The Spearman scan correlates
// them with the ranks of each kernel, which gives one correlation map per image and kernel.
#include "devices.hpp"
#include "image_views.hpp"
#include "labelrank/image/pixels.hpp"
#include "labelrank/image/scan.hpp"

namespace labelrank::bindings {
namespace {

using namespace image;

py::array py_convert_to_gray(const py::array& pixels, int n_threads) {
  return dispatch_pixel_type(pixels, [&]<class Pixel>(const Array<Pixel>& array) {
    const Matrix<const Pixel> colors = as_matrix("colors", array);
    require(colors.cols == 3 || colors.cols == 4, "colors must have 3 or 4 channels, got ",
            colors.cols, ".");
    return compute_array<Pixel>(
        {colors.rows}, n_threads,
        [&](Pixel* out, const Execution& execution) { convert_to_gray(colors, out, execution); });
  });
}

py::array py_average_pixels(const py::array& pixels, Index side, int n_threads) {
  return dispatch_pixel_type(pixels, [&]<class Pixel>(const Array<Pixel>& array) {
    const Images<Pixel> images = as_images("images", array);
    check_window_fits("side", {side, side}, images.shape);
    const Shape block_grid = images.shape.get_block_grid(side);
    return compute_array<MeanPixel<Pixel>>({images.count, block_grid.height, block_grid.width},
                                           n_threads, [&](auto* out, const Execution& execution) {
                                             average_pixels(images, side, out, execution);
                                           });
  });
}

py::array py_equalize_histograms(const py::array& pixels, int n_threads) {
  return dispatch_pixel_type(pixels, [&](const auto& array) {
    const auto images = as_images("images", array);
    return compute_array<std::uint16_t>({images.count, images.shape.height, images.shape.width},
                                        n_threads, [&](auto* out, const Execution& execution) {
                                          equalize_histograms(images, out, execution);
                                        });
  });
}

py::array py_rank_windows(const py::array& pixels, Index height, Index width, int n_threads) {
  return dispatch_pixel_type(pixels, [&](const auto& array) {
    const auto images = as_images("images", array);
    const Shape window{height, width};
    check_window_fits("height and width", window, images.shape);
    const Shape map_shape = images.shape.get_output_shape(window);
    return compute_array<float>({images.count, map_shape.height, map_shape.width, height, width},
                                n_threads, [&](float* out, const Execution& execution) {
                                  rank_windows(images, window, out, execution);
                                });
  });
}

py::array py_spearman_scan(const py::array& pixels, const Array<double>& kernel_array,
                           int n_threads, GpuIndex gpu) {
  return dispatch_pixel_type(pixels, [&](const auto& array) {
    const auto images = as_images("images", array);
    const Images<double> kernels = as_images("kernels", kernel_array);
    check_window_fits("kernels", kernels.shape, images.shape);
    const Shape map_shape = images.shape.get_output_shape(kernels.shape);
    Array<float> result({images.count, kernels.count, map_shape.height, map_shape.width});
    float* maps = result.mutable_data();
    run_on_device(gpu, n_threads,
                  [&](const auto& device) { spearman_scan(images, kernels, maps, device); });
    return result;
  });
}

}  // namespace

void bind_image(py::module_& module) {
  module.attr("MAX_PIXELS") = kMaxPixels;
  module.def("convert_to_gray", &py_convert_to_gray, "colors"_a, "n_threads"_a);
  module.def("average_pixels", &py_average_pixels, "images"_a, "side"_a, "n_threads"_a);
  module.def("equalize_histograms", &py_equalize_histograms, "images"_a, "n_threads"_a);
  module.def("rank_windows", &py_rank_windows, "images"_a, "height"_a, "width"_a, "n_threads"_a);
  module.def("spearman_scan", &py_spearman_scan, "images"_a, "kernels"_a, "n_threads"_a,
             "gpu"_a = py::none());
}

}  // namespace labelrank::bindings
