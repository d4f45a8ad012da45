#pragma once

#include <string>
#include <vector>

namespace crema {

struct ListedPair {
  std::string image, annotations;
  int line;
};

// Reads a list in which each line names an image and then its annotation file. If the names hold
// spaces, the line is split where that gives a file that FindListed finds under `root`.
std::vector<ListedPair> ReadAnnotationList(const std::string& path, const std::string& root);

}  // namespace crema
