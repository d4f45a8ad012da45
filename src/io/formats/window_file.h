// R-CNN's list of images, and of the windows in each.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace crema {

struct WindowFile {
  struct Box {
    int image, label;
    float overlap;
    int left, top, right, bottom;  // All four edges are inclusive.
  };

  // `root` is the images' folder. It is needed to tell a path that begins with # from a comment.
  static WindowFile Parse(std::string_view text, const std::string& file, const std::string& root);

  std::vector<std::string> images;
  std::vector<Box> boxes;
};

}  // namespace crema
