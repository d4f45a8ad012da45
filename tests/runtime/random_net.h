#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/shape.h"

namespace crema::testing {

// A random graph of layers with branches, residual blocks, views, gates, shared and frozen weights,
// and losses part of the way. Its input is "x", which may have any batch size, height and width.
struct RandomNet {
  static RandomNet Draw(uint64_t seed, bool training);

  std::string text;           // Every blob has a name of its own.
  std::string in_place_text;  // The same net, with names reused wherever they can be.
  Shape input;
  int layers = 0;                   // The layers are named "layer1" and so on.
  std::vector<std::string> hidden;  // The names, in `text`, of the blobs between layers.
};

}  // namespace crema::testing
