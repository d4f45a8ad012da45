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

  // These two decode nothing.
  static double FirstLabel(std::string_view bytes);
  static bool IsEncoded(std::string_view bytes);

  Shape shape;            // (channels, height, width)
  bool are_bytes = true;  // Or floats.
  std::string values;
  std::vector<double> labels;
};

// One whole number goes where Caffe reads it. Other labels have a field of crema's own.
void SetLabels(const std::vector<double>& labels, proto::Datum& datum);

// What to add to a message about two numbers of channels, if one is grey or has alpha.
std::string_view ColourHint(int64_t channels, int64_t other_channels);

}  // namespace crema
