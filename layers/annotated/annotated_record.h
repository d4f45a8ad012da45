#pragma once

#include <string_view>

#include "layers/annotated/augmentation.h"

namespace crema {

// What an AnnotatedDatum holds.
struct AnnotatedRecord {
  // `colours` applies to an encoded image.
  static AnnotatedRecord Parse(std::string_view bytes, Colours colours);

  AnnotatedImage annotated;
  bool has_boxes;  // Otherwise it is for classification, and has only the label.
  int label;
};

}  // namespace crema
