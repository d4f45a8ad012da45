#pragma once

#include <string_view>

#include "layers/annotated/augmentation.h"

namespace crema {

// The decoded contents of an AnnotatedDatum.
struct AnnotatedRecord {
  // `colours` applies to an encoded image.
  static AnnotatedRecord Parse(std::string_view bytes, Colours colours);

  AnnotatedImage annotated;
  bool has_boxes;  // If false, the record is for classification and has only `label`.
  int label;
};

}  // namespace crema
