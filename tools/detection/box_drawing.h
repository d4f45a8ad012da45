#pragma once

#include <string>

#include "io/images/bitmap.h"
#include "layers/detection/boxes.h"

namespace crema::tools {

// Outlines a box, which is in pixels, on a colour image, in its class's colour. The caption is
// drawn in capitals, with a blank for anything but a letter of ASCII, a digit or a point.
void DrawBox(Bitmap& image, const Box& box, int label, const std::string& caption);

}  // namespace crema::tools
