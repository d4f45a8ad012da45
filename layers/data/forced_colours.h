#pragma once

#include "core/check.h"
#include "io/images/bitmap.h"
#include "proto/data.pb.h"

namespace crema {

// Returns the colours that a database's encoded images are decoded to.
inline Colours ColoursOf(const proto::TransformationParameter& transform,
                         const proto::DataParameter& data) {
  const bool forces_colour = transform.force_color() || data.force_encoded_color();
  RequireField(!transform.force_gray() || !forces_colour, "force_gray",
               "cannot stand beside force_color");
  return transform.force_gray() ? Colours::kGrey
         : forces_colour        ? Colours::kColour
                                : Colours::kAsStored;
}

}  // namespace crema
