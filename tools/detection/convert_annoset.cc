#include <gflags/gflags.h>
#include <glog/logging.h>

#include <atomic>
#include <cmath>
#include <mutex>

#include "core/check.h"
#include "io/annotations/annotation_file.h"
#include "io/annotations/annotation_list.h"
#include "io/db/record.h"
#include "io/lists.h"
#include "proto/annotation.pb.h"
#include "tools/command.h"
#include "tools/image_database.h"

DECLARE_string(backend);
DEFINE_string(anno_type, "classification", "detection, or classification for a list of labels");
DEFINE_string(label_type, "xml", "the annotations' format: xml (VOC), json (COCO) or txt");
DEFINE_string(label_map_file, "", "the names and numbers of the classes, for detection");
DEFINE_bool(check_label, false, "refuses a label map that has a name twice");
DEFINE_int32(min_dim, 0, "enlarges an image until its short side is this");
DEFINE_int32(max_dim, 0, "but scales it so that its long side is at most this");

namespace crema::tools {
namespace {

ImageSize WithinDims(const ImageSize& size) {
  const auto height = static_cast<double>(size.height), width = static_cast<double>(size.width);
  double factor = std::max(1.0, FLAGS_min_dim / std::min(height, width));
  if (FLAGS_max_dim > 0) factor = std::min(factor, FLAGS_max_dim / std::max(height, width));
  return {std::max(1L, std::lround(height * factor)), std::max(1L, std::lround(width * factor))};
}

// Reads the annotation files that a list names. Any thread may call it.
class Annotator {
 public:
  Annotator(std::string root, std::string list)
      : root_(std::move(root)),
        list_(std::move(list)),
        classes_(LabelMap::Read(FLAGS_label_map_file, FLAGS_check_label)) {}

  std::vector<ListedImage> ReadList() {
    std::vector<ListedImage> images;
    for (ListedPair& pair : ReadAnnotationList(list_, root_)) {
      images.push_back({std::move(pair.image), {}, pair.line});
      files_[pair.line] = std::move(pair.annotations);
    }
    return images;
  }

  void Annotate(const ListedImage& image, const ImageSize& actual, proto::AnnotatedDatum& record) {
    const std::string path = FindListed(root_, files_.at(image.line), list_);
    const Annotations annotations = FLAGS_label_type == "xml" ? ReadVocAnnotations(path, classes_)
                                    : FLAGS_label_type == "txt"
                                        ? ReadTextAnnotations(path, classes_)
                                        : ReadCoco(path, image.name);
    const ImageSize size = annotations.size.value_or(actual);
    LOG_IF(WARNING, size.height != actual.height || size.width != actual.width)
        << path << ": its boxes are for an image of " << size.height << " by " << size.width
        << ", but " << image.name << " is " << actual.height << " by " << actual.width;
    LOG_IF(WARNING, annotations.objects.empty() && empty_images_++ == 0)
        << path << ": gives " << image.name << " no object; it is stored so, as any others are";
    record.set_type(proto::AnnotatedDatum::BBOX);
    for (const Annotations::Object& object : annotations.objects) Add(object, size, record);
  }

  int64_t empty_images() const { return empty_images_; }

 private:
  // Caches a file that covers a whole data set, and the error from a damaged file.
  Annotations ReadCoco(const std::string& path, const std::string& image) {
    const std::lock_guard lock(mutex_);
    if (const auto found = failures_.find(path); found != failures_.end()) Fail(found->second);
    if (const auto found = data_sets_.find(path); found != data_sets_.end())
      return found->second.Find(image);
    std::optional<CocoFile> file;
    try {
      file.emplace(path, classes_);
    } catch (const Error& error) {
      Fail(failures_[path] = error.what());
    }
    if (!file->is_data_set()) return file->Find(image);
    return data_sets_.emplace(path, *std::move(file)).first->second.Find(image);
  }

  static void Add(const Annotations::Object& object, const ImageSize& size,
                  proto::AnnotatedDatum& record) {
    const auto width = static_cast<double>(size.width), height = static_cast<double>(size.height);
    const auto [left, top, right, bottom] = object.corners;
    const bool is_empty = right <= left || bottom <= top;
    const bool is_outside = left < 0 || top < 0 || right > width || bottom > height;
    const bool is_in_one_pixel = right <= 1 && bottom <= 1;
    LOG_IF(WARNING, is_empty || is_outside || is_in_one_pixel)
        << object.place << ": the box from (" << left << ", " << top << ") to (" << right << ", "
        << bottom << ") "
        << (is_empty     ? "is inverted or empty, so training will leave it out"
            : is_outside ? "reaches outside the image, so training will cut it"
                         : "looks like fractions of the image, but is taken for pixels");

    auto& groups = *record.mutable_annotation_group();
    const auto found =
        std::ranges::find(groups, object.label, &proto::AnnotationGroup::group_label);
    proto::AnnotationGroup& group = found != groups.end() ? *found : *groups.Add();
    group.set_group_label(object.label);
    proto::Annotation& annotation = *group.add_annotation();
    annotation.set_instance_id(group.annotation_size() - 1);
    proto::NormalizedBBox& box = *annotation.mutable_bbox();
    box.set_xmin(static_cast<float>(left / width));
    box.set_ymin(static_cast<float>(top / height));
    box.set_xmax(static_cast<float>(right / width));
    box.set_ymax(static_cast<float>(bottom / height));
    box.set_difficult(object.is_difficult);
  }

  std::string root_, list_;
  LabelMap classes_;
  std::map<int, std::string> files_;  // Annotation files, by their line in the list.
  std::atomic<int64_t> empty_images_ = 0;
  std::mutex mutex_;
  std::map<std::string, CocoFile> data_sets_;
  std::map<std::string, std::string> failures_;
};

void ConvertAnnoset(const Arguments& arguments) {
  Require(arguments.size() == 3, "usage: crema convert_annoset ROOT LIST DATABASE");
  CheckConversionFlags();
  const bool detects = FLAGS_anno_type == "detection";
  Require(detects || FLAGS_anno_type == "classification",
          "--anno_type must be detection or classification, not ", Quoted(FLAGS_anno_type));
  Require(FLAGS_label_type == "xml" || FLAGS_label_type == "json" || FLAGS_label_type == "txt",
          "--label_type must be xml, json or txt, not ", Quoted(FLAGS_label_type));
  Require(!detects || !FLAGS_label_map_file.empty(),
          "--anno_type=detection needs --label_map_file");
  Require(std::min(FLAGS_min_dim, FLAGS_max_dim) >= 0,
          "--min_dim and --max_dim must not be negative");

  ImageConversion conversion{
      .root = arguments[0], .list = arguments[1], .may_differ_in_size = true};
  std::optional<Annotator> annotator;
  std::vector<ListedImage> images;
  if (detects) {
    images = annotator.emplace(conversion.root, conversion.list).ReadList();
  } else {
    try {
      images = ReadImageList(conversion.list, conversion.root);
    } catch (const Error& error) {
      Fail(error.what(), "; a list of annotation files needs --anno_type=detection");
    }
    Require(images[0].labels.size() == 1, conversion.list, ": has several labels for each image");
  }
  if (FLAGS_min_dim > 0 || FLAGS_max_dim > 0) conversion.choose_size = WithinDims;
  conversion.serialize = [&](const ListedImage& image, const ImageSize& size, proto::Datum& datum) {
    SetLabels(detects ? std::vector{-1.0} : image.labels, datum);
    Require(datum.labels().empty(), "the label must be a whole number");
    proto::AnnotatedDatum record;
    record.mutable_datum()->Swap(&datum);
    if (detects) annotator->Annotate(image, size, record);
    return record.SerializeAsString();
  };

  DatabaseWriter database(arguments[2], FLAGS_backend);
  const int64_t written = conversion.Write(images, database);
  database.Finish();
  LOG(INFO) << "Wrote " << written << " of " << images.size() << " images to " << arguments[2]
            << (detects ? Text(", ", annotator->empty_images(), " of them with no object") : "");
}

}  // namespace

Command ConvertAnnosetCommand() {
  return {
      "convert_annoset",
      "Makes a detector's database from a list of images and their annotations.",
      "[FLAGS] ROOT LIST DATABASE",
      "--anno_type=detection --label_map_file=labelmap.prototxt --encoded voc/ train.txt train_db",
      WithConversionFlags(
          {"anno_type", "label_type", "label_map_file", "check_label", "min_dim", "max_dim"}),
      ConvertAnnoset};
}

}  // namespace crema::tools
