#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace crema {

struct ImageSize {
  int64_t height, width;
};

// Reads SSD's name_size_file, which has a name, a height and a width on each line.
std::vector<ImageSize> ReadImageSizes(const std::string& path);

}  // namespace crema
