// Files that say where the objects of an image are. All errors name the file.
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

  std::optional<ImageSize> size;  // Of the image that the pixels are counted in, if the file says.
  std::vector<Object> objects;
};

// PASCAL VOC's XML.
Annotations ReadVocAnnotations(const std::string& path, const LabelMap& classes);

// Lines of a class's number, left, top, right and bottom.
Annotations ReadTextAnnotations(const std::string& path, const LabelMap& classes);

// COCO's JSON: a whole data set's, or the file for one image that SSD's scripts cut from that.
class CocoFile {
 public:
  CocoFile(std::string path, const LabelMap& classes);

  bool is_data_set() const { return is_data_set_; }
  // A data set's images are found by their file names, with or without folders.
  const Annotations& Find(std::string image) const;

 private:
  std::string path_;
  bool is_data_set_ = false;
  std::map<std::string, Annotations> images_;
};

}  // namespace crema
