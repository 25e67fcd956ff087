// Converts NumPy arrays of images to native views, and validates image and window shapes.
#pragma once

#include "array_views.hpp"
#include "labelrank/image/images.hpp"

namespace labelrank::bindings {

// Returns a view of `array`, the argument `name`, of shape (n_images, height, width).
template <class T>
image::Images<T> as_images(const char* name, const Array<T>& array) {
  require(array.ndim() == 3, name, " must have 3 dimensions (count, height, width), got ",
          array.ndim(), ".");
  const image::Shape shape{array.shape(1), array.shape(2)};
  require(shape.size() > 0 && shape.size() <= image::kMaxPixels, name, " must have between 1 and ",
          image::kMaxPixels, " pixels each, got ", shape.size(), ".");
  return {get_aligned_data<T>(array), array.shape(0), shape};
}

// Requires that `window` is not empty and fits inside `bounds`. `name` describes the window.
inline void check_window_fits(const char* name, image::Shape window, image::Shape bounds) {
  require(window.height > 0 && window.height <= bounds.height && window.width > 0 &&
              window.width <= bounds.width,
          name, " must define a window with a shape between (1, 1) and ",
          Shape2D{bounds.height, bounds.width}, ", got ", Shape2D{window.height, window.width},
          ".");
}

// Returns function(Array<T>(pixels)). T is the dtype of `pixels` if that is uint8, uint16 or
// float32, and otherwise double.
template <class Function>
py::array dispatch_pixel_type(const py::array& pixels, Function function) {
  if (py::isinstance<StridedArray<std::uint8_t>>(pixels)) {
    return function(Array<std::uint8_t>(pixels));
  }
  if (py::isinstance<StridedArray<std::uint16_t>>(pixels)) {
    return function(Array<std::uint16_t>(pixels));
  }
  if (py::isinstance<StridedArray<float>>(pixels)) return function(Array<float>(pixels));
  return function(Array<double>(pixels));
}

}  // namespace labelrank::bindings
