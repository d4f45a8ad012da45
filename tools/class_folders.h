#pragma once

#include <string>
#include <vector>

#include "io/image_list.h"

namespace crema::tools {

// Returns the path itself or, for a folder, the images in it at any depth.
std::vector<std::string> ListImages(const std::string& path);

// Reads a file of class names. A line that begins with # is a comment, unless `root` has a folder
// of that name.
std::vector<std::string> ReadFolderNames(const std::string& path, const std::string& root);

// Lists the images under `root`, which has a folder for each class. A class's label is its index in
// `names`. If `names` is empty, it is filled with the folders' names, in sorted order.
std::vector<ListedImage> ListClassFolders(const std::string& root, std::vector<std::string>& names);

}  // namespace crema::tools
