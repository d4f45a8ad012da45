// Readers for files of bounding-box annotations. All errors name the file.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/annotations/image_sizes.h"
#include "io/annotations/label_map.h"

namespace crema {

struct Annotations {
  struct Object {
    std::string place;  // The file and the line or entry, for messages.
    int label = 0;
    std::array<double, 4> corners{};  // Left, top, right and bottom, in pixels.
    bool is_difficult = false;
  };

  std::optional<ImageSize> size;  // The image size that the corners refer to, if the file gives it.
  std::vector<Object> objects;
};

// Reads PASCAL VOC's XML.
Annotations ReadVocAnnotations(const std::string& path, const LabelMap& classes);

// Reads a text file in which each line has a class's number, left, top, right and bottom.
Annotations ReadTextAnnotations(const std::string& path, const LabelMap& classes);

// A COCO JSON file. It covers either a whole data set, or the one image that SSD's scripts split
// off from such a file.
class CocoFile {
 public:
  CocoFile(std::string path, const LabelMap& classes);

  bool is_data_set() const { return is_data_set_; }
  // Returns an image's annotations. In a data set, leading folders are dropped from `image` until
  // it matches a file_name.
  const Annotations& Find(std::string image) const;

 private:
  std::string path_;
  bool is_data_set_ = false;
  std::map<std::string, Annotations> images_;
};

}  // namespace crema
