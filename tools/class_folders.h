#pragma once

#include <string>
#include <vector>

#include "io/image_list.h"

namespace crema::tools {

// The path itself or, for a folder, the images in it at any depth.
std::vector<std::string> ListImages(const std::string& path);

// The names in a file of classes. A line that begins with # is one if `root` has such a folder.
std::vector<std::string> ReadFolderNames(const std::string& path, const std::string& root);

// Lists the images under `root`, which has a folder for each class. `names` gives the classes their
// numbers; if it is empty, it gets the folders' names in order.
std::vector<ListedImage> ListClassFolders(const std::string& root, std::vector<std::string>& names);

}  // namespace crema::tools
