#include <nlohmann/json.hpp>

#include "core/check.h"
#include "io/annotations/annotation_file.h"
#include "io/images/bitmap.h"
#include "io/lists.h"
#include "io/text_file.h"

namespace crema {
namespace {

using Json = nlohmann::json;

constexpr int kMaxJsonNesting = 100;

Json ParseCoco(const std::string& text) {
  // Skips the segmentation outlines, which make up most of a data set's file and are not needed.
  return Json::parse(text, [](int depth, Json::parse_event_t event, const Json& parsed) {
    Require(depth <= kMaxJsonNesting, "is nested past the limit of ", kMaxJsonNesting);
    return event != Json::parse_event_t::key || parsed != "segmentation";
  });
}

// An id may be a number or a string.
std::string NameOf(const Json& id) { return id.is_string() ? id.get<std::string>() : id.dump(); }

std::optional<ImageSize> SizeOf(const Json& image) {
  if (!image.contains("height") || !image.contains("width")) return {};
  const double height = image["height"], width = image["width"];
  Require(std::min(height, width) >= 1 && std::max(height, width) <= kMaxImageSide,
          "an image's sides must be from 1 to ", kMaxImageSide);
  return ImageSize{static_cast<int64_t>(height), static_cast<int64_t>(width)};
}

// Runs `body`, and makes any failure an Error that begins with `place`.
template <class Body>
void WithJsonContext(const std::string& place, Body body) {
  try {
    body();
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    Fail(place, ": ", message.substr(message.find("] ") + 2));
  } catch (const Error& error) {
    Fail(place, ": ", error.what());
  }
}

Annotations::Object ObjectOf(const Json& entry, std::string place, const LabelMap& classes) {
  const Json &box = entry.at("bbox"), crowd = entry.value("iscrowd", Json(0));
  Require(box.is_array() && box.size() == 4, "bbox must be x, y, width and height");
  const double x = box[0], y = box[1], width = box[2], height = box[3];
  return {std::move(place),
          classes.LabelOf(NameOf(entry.at("category_id"))),
          {x, y, x + width, y + height},
          crowd.is_boolean() ? crowd.get<bool>() : crowd == 1};
}

}  // namespace

CocoFile::CocoFile(std::string path, const LabelMap& classes) : path_(std::move(path)) {
  const std::string text = ReadText(path_, kMaxListBytes);
  WithJsonContext(path_, [&] {
    const Json root = ParseCoco(text);
    is_data_set_ = root.contains("images");
    Require(is_data_set_ || root.contains("image") || root.contains("annotation"),
            R"(has neither COCO's "images" nor SSD's "image")");
    std::map<std::string, Annotations*> by_id;
    if (is_data_set_) {
      for (const Json& image : root["images"]) {
        const std::string name = image.at("file_name");
        const auto [entry, is_new] = images_.try_emplace(name, Annotations{SizeOf(image)});
        Require(is_new, "has the image ", Quoted(name), " twice");
        const std::string id = NameOf(image.at("id"));
        Require(by_id.emplace(id, &entry->second).second, "has the image id ", id, " twice");
      }
    } else {
      images_[""] = {SizeOf(root.value("image", Json::object()))};
    }

    const char* key = root.contains("annotations") ? "annotations" : "annotation";
    if (!root.contains(key)) return;
    Require(root[key].is_array(), Quoted(key), " must be a list");
    int64_t index = 0;
    for (const Json& entry : root[key]) {
      const std::string place = Text(key, '[', index++, ']');
      WithJsonContext(place, [&] {
        Annotations* image = is_data_set_ ? by_id[NameOf(entry.at("image_id"))] : &images_[""];
        Require(image != nullptr, "no image has its image_id");
        image->objects.push_back(ObjectOf(entry, path_ + ": " + place, classes));
      });
    }
  });
}

const Annotations& CocoFile::Find(std::string image) const {
  if (!is_data_set_) return images_.begin()->second;
  while (!images_.contains(image)) {
    const size_t slash = image.find_first_of("/\\");
    Require(slash != image.npos, path_, ": has no image whose file_name is ", Quoted(image));
    image.erase(0, slash + 1);
  }
  return images_.at(image);
}

}  // namespace crema
