// Writes a database of images, as set by the flags that convert_imageset and convert_annoset share.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "io/annotations/image_sizes.h"
#include "io/db/database.h"
#include "io/image_list.h"
#include "proto/blob.pb.h"

namespace crema::tools {

// Returns the names of the shared flags, followed by `own`.
std::vector<std::string> WithConversionFlags(const std::vector<std::string>& own);
void CheckConversionFlags();

struct ImageConversion {
  std::string root, list;  // The list is empty if the images were found in folders.
  // If true, mixed sizes give no warning. --check_size still refuses them.
  bool may_differ_in_size = false;
  // The size to store an image at. By default it is what --resize_width and --resize_height say.
  std::function<ImageSize(const ImageSize& original)> choose_size;
  // Makes an image's record. It may run on any thread, and an Error from it marks the image as bad.
  std::function<std::string(const ListedImage&, const ImageSize& original, proto::Datum&)>
      serialize;

  // Writes the images, shuffled if --shuffle is given or there is no list. Returns the number of
  // records written.
  int64_t Write(std::vector<ListedImage> images, DatabaseWriter& database) const;
};

}  // namespace crema::tools
