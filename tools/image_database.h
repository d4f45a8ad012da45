// Making a database of images, by the flags that convert_imageset and convert_annoset share.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "io/annotations/image_sizes.h"
#include "io/db/database.h"
#include "io/image_list.h"
#include "proto/blob.pb.h"

namespace crema::tools {

// `own`, after the names of those flags.
std::vector<std::string> WithConversionFlags(const std::vector<std::string>& own);
void CheckConversionFlags();

struct ImageConversion {
  std::string root, list;           // The list is empty if the images were found in folders.
  bool may_differ_in_size = false;  // If so, only --check_size objects to that.
  // The size to store an image at. By default it is what --resize_width and --resize_height say.
  std::function<ImageSize(const ImageSize& original)> choose_size;
  // Makes the record. It runs on any thread, and what it throws counts as a bad image.
  std::function<std::string(const ListedImage&, const ImageSize& original, proto::Datum&)>
      serialize;

  // Shuffles the images if --shuffle is given or there is no list. Returns how many it has written.
  int64_t Write(std::vector<ListedImage> images, DatabaseWriter& database) const;
};

}  // namespace crema::tools
