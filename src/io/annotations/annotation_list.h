#pragma once

#include <string>
#include <vector>

namespace crema {

struct ListedPair {
  std::string image, annotations;
  int line;
};

// Each line names an image and then its annotation file. Where the names hold spaces, the files
// that FindListed finds under `root` decide where the first one ends.
std::vector<ListedPair> ReadAnnotationList(const std::string& path, const std::string& root);

}  // namespace crema
