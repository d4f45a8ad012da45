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

// Reads a list in which each line has a name, which may hold spaces, and then its labels. Every
// line must have the same number of labels, and if that is none, the label is 0. If a line can be
// split in several ways, or may be a comment, the reading that names a file under `root` wins (see
// FindListed).
std::vector<ListedImage> ReadImageList(const std::string& path, const std::string& root);

}  // namespace crema
