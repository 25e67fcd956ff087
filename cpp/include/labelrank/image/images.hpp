// Image shapes and non-owning views of grayscale images.
#pragma once

#include <cstdint>

#include "labelrank/math/elementwise.hpp"
#include "labelrank/matrix.hpp"

// Expands apply(T) for each supported pixel type T, for explicit template instantiation.
#define LABELRANK_FOR_PIXEL_TYPES(apply) \
  apply(std::uint8_t) apply(std::uint16_t) apply(float) apply(double)

namespace labelrank::image {

// The maximum pixel count of an image. It keeps a pixel's index, and twice its rank, within an int.
constexpr Index kMaxPixels = Index{1} << 28;

// The dimensions of an image, a window or a grid.
struct Shape {
  Index height = 0;
  Index width = 0;

  LABELRANK_INLINE Index size() const { return height * width; }

  // Returns the shape of the map that results from sliding `window` over this shape with stride 1
  // and no padding. `window` must fit inside this shape.
  LABELRANK_INLINE Shape get_output_shape(Shape window) const {
    return {height - window.height + 1, width - window.width + 1};
  }

  // Returns the number of complete, non-overlapping blocks of side x side pixels along each axis.
  LABELRANK_INLINE Shape get_block_grid(Index side) const { return {height / side, width / side}; }
};

// A contiguous row-major array of shape (count, shape.height, shape.width). T is std::uint8_t,
// std::uint16_t, float or double, and no pixel may be NaN.
template <class T>
struct Images {
  const T* data = nullptr;
  Index count = 0;
  Shape shape;

  // Returns a pointer to the first pixel of the image at `index`.
  const T* operator[](Index index) const { return data + index * shape.size(); }
};

}  // namespace labelrank::image
