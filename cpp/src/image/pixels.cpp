// Implements grayscale conversion, block-average downsampling and histogram equalization.
#include "labelrank/image/pixels.hpp"

#include "image/gray_levels.hpp"

namespace labelrank::image {
namespace {

// Writes the ITU-R BT.601 luma of `count` pixels with interleaved channels, and ignores alpha.
template <int Channels, class T>
void compute_luma(const T* __restrict color, T* __restrict gray, Index count) {
  for (Index i = 0; i < count; ++i, color += Channels) {
    if constexpr (std::is_integral_v<T>) {
      // The coefficients are in 16-bit fixed point, and adding 32768 rounds to the nearest integer.
      gray[i] =
          static_cast<T>((19595u * color[0] + 38470u * color[1] + 7471u * color[2] + 32768u) >> 16);
    } else {
      gray[i] = static_cast<T>(0.299 * color[0] + 0.587 * color[1] + 0.114 * color[2]);
    }
  }
}

// Writes the mean of each complete square block of `image` to `means`. A nonzero StaticSide is
// the side of a block, and lets the compiler vectorize. Otherwise the side is `dynamic_side`.
template <Index StaticSide, class T>
void average_blocks(const T* __restrict image, Shape shape, Index dynamic_side,
                    MeanPixel<T>* __restrict means) {
  // Integer pixels are summed exactly in either type, so blocks with equal sums remain tied.
  using Sum = std::conditional_t<std::is_integral_v<T> && StaticSide != 0, std::int32_t, double>;
  const Index side = StaticSide ? StaticSide : dynamic_side;
  const Shape blocks = shape.get_block_grid(side);
  const double inverse_area = 1.0 / (side * side);
  for (Index y = 0; y < blocks.height; ++y, image += side * shape.width) {
    for (Index x = 0; x < blocks.width; ++x) {
      Sum sum = 0;
      for (Index dy = 0; dy < side; ++dy) {
        for (Index dx = 0; dx < side; ++dx) sum += image[dy * shape.width + x * side + dx];
      }
      *means++ = static_cast<MeanPixel<T>>(sum * inverse_area);
    }
  }
}

}  // namespace

template <class T>
void convert_to_gray(Matrix<const T> colors, T* gray, const Execution& execution) {
  parallel_for_rows(colors.rows, /*cycles_per_row=*/3, execution, [&](Index begin, Index end) {
    (colors.cols == 3 ? compute_luma<3, T> : compute_luma<4, T>)(colors[begin], gray + begin,
                                                                 end - begin);
  });
}

template <class T>
void average_pixels(Images<T> images, Index side, MeanPixel<T>* means, const Execution& execution) {
  const Shape blocks = images.shape.get_block_grid(side);
  // The unit of work is one output row, which is computed from one strip of `side` input rows.
  const Shape strip{side, images.shape.width};
  const auto average_function = side == 2 ? average_blocks<2, T> : average_blocks<0, T>;
  parallel_for_rows(
      images.count * blocks.height, strip.size(), execution, [&](Index row, Index end) {
        while (row < end) {
          const Index y = row % blocks.height;
          const Index row_count = std::min(blocks.height - y, end - row);
          average_function(images[row / blocks.height] + y * strip.size(),
                           {row_count * side, strip.width}, side, means + row * blocks.width);
          row += row_count;
        }
      });
}

template <class T>
void equalize_histograms(Images<T> images, std::uint16_t* quantiles, const Execution& execution) {
  const Index n_pixels = images.shape.size();
  const double scale = 65536.0 / n_pixels;
  const double cycles_per_image = 5.0 * sizeof(T) * n_pixels;
  parallel_for_rows(images.count, cycles_per_image, execution, [&](Index begin, Index end) {
    GrayLevels<T> levels;
    std::vector<std::int32_t> lookup_table;
    for (Index image = begin; image < end; ++image) {
      levels.assign(images[image], images.shape.width, images.shape);
      const std::span<const std::int32_t> pixel_levels(levels.data(), n_pixels);
      lookup_table.assign(levels.get_level_count(), 0);
      for (const std::int32_t level : pixel_levels) ++lookup_table[level];
      // Replaces each level's pixel count with the scaled quantile of its midpoint.
      std::int32_t cumulative_count = 0;
      for (std::int32_t& entry : lookup_table) {
        const std::int32_t count = entry;
        entry = static_cast<std::int32_t>((cumulative_count + 0.5 * count) * scale);
        cumulative_count += count;
      }
      std::transform(pixel_levels.begin(), pixel_levels.end(), quantiles + image * n_pixels,
                     [&](std::int32_t level) { return lookup_table[level]; });
    }
  });
}

#define LABELRANK_INSTANTIATE(T)                                                   \
  template void convert_to_gray(Matrix<const T>, T*, const Execution&);            \
  template void average_pixels(Images<T>, Index, MeanPixel<T>*, const Execution&); \
  template void equalize_histograms(Images<T>, std::uint16_t*, const Execution&);
LABELRANK_FOR_PIXEL_TYPES(LABELRANK_INSTANTIATE)

}  // namespace labelrank::image
