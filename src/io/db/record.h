// An image or array with its labels, and the Datum that stores one.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/shape.h"
#include "io/images/bitmap.h"

namespace crema {
namespace proto {
class Datum;
}

struct Record {
  static Record Of(const Bitmap& image, std::vector<double> labels);
  // `colours` applies to an encoded image.
  static Record Parse(std::string_view bytes, Colours colours = Colours::kAsStored);

  // These two read a serialized Datum without decoding its image.
  static double FirstLabel(std::string_view bytes);
  static bool IsEncoded(std::string_view bytes);

  Shape shape;            // (channels, height, width)
  bool are_bytes = true;  // False if `values` holds floats.
  std::string values;
  std::vector<double> labels;
};

// Stores a single integer label in Datum's `label`, where Caffe reads it. Several labels, or one
// that is not an int, also go into crema's own field, `labels`.
void SetLabels(const std::vector<double>& labels, proto::Datum& datum);

// Returns advice to append to an error about mismatched channel counts, if one count suggests a
// grey image or an alpha channel.
std::string_view ColourHint(int64_t channels, int64_t other_channels);

}  // namespace crema
