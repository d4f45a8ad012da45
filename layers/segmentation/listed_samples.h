// Data layers that make each sample on the host, whole, from one line of a list.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "graph/layer.h"
#include "io/images/bitmap.h"

namespace crema {

// One sample's part of a top.
struct SampleArray {
  Shape shape;  // Without the batch axis.
  std::vector<float> values;
};

// A line of a list.
struct ListedLine {
  // `name` is a word of the line, or made from one.
  Bitmap ReadImage(const std::string& name, Colours colours) const;
  double Number(size_t column) const;

  const std::string &list, &root;
  std::span<const std::string> words;
};

class SampleReader {
 public:
  virtual ~SampleReader() = default;
  // Returns an array for each top. Extra arrays are ignored. Several threads call this at once, and
  // `random` is the sample's own sequence.
  virtual std::vector<SampleArray> Read(const ListedLine& line, const Random& random) const = 0;
};

struct SampleList {
  // `Settings` has these fields under Caffe's usual names.
  template <class Settings>
  static SampleList From(const Settings& s, std::vector<std::string> columns, bool has_fixed_size) {
    RequireField((s.new_height() > 0) == (s.new_width() > 0), "new_height",
                 "and new_width go together");
    return {s.source(),  s.root_folder(),    s.batch_size(), s.rand_skip(),
            s.shuffle(), std::move(columns), has_fixed_size};
  }

  std::string source, root_folder;
  uint32_t batch_size, rand_skip;
  bool shuffle;
  std::vector<std::string> columns;  // What each word of a line is, for messages.
  bool has_fixed_size;               // If not, a batch of one takes the size of each sample.
};

std::unique_ptr<Layer> MakeListedSamplesLayer(const LayerConfig& config, const SampleList& list,
                                              std::unique_ptr<SampleReader> reader);

// A rectangle of an image, which may reach past its bottom and right.
struct Cutout {
  // Returns a rectangle at a random place in the image if `is_random`, and else at its centre. A
  // height or width of 0 means the image's own.
  static Cutout Within(const Bitmap& image, int64_t height, int64_t width, bool is_random,
                       bool may_mirror, const Random& random);

  // Appends value(pixel, its offset in the plane) for one channel, and `outside` past the image.
  template <class Value>
  void Append(const Bitmap& image, int64_t channel, Value value, std::vector<float>& out,
              float outside = 0) const {
    for (int64_t y = top; y < top + height; ++y) {
      for (int64_t i = 0; i < width; ++i) {
        const int64_t x = left + (is_mirrored ? width - 1 - i : i);
        const bool is_inside = y < image.height && x < image.width;
        out.push_back(is_inside
                          ? value(image.row(y)[x * image.channels + channel], y * image.width + x)
                          : outside);
      }
    }
  }

  int64_t top, left, height, width;
  bool is_mirrored;
};

}  // namespace crema
