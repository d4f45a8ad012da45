// Lists of images and their labels.
#pragma once

#include <string>
#include <vector>

namespace crema {

struct ListedImage {
  std::string name;
  std::vector<double> labels;
  int line = 0;
};

// Each line has a name, which may hold spaces, and then as many numbers as the other lines. With no
// numbers, the label is 0. Where a line can be read in several ways, or as a comment, a file that
// FindListed finds under `root` decides.
std::vector<ListedImage> ReadImageList(const std::string& path, const std::string& root);

}  // namespace crema
