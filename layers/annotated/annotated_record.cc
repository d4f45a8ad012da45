#include "layers/annotated/annotated_record.h"

#include <climits>

#include "core/check.h"
#include "proto/annotation.pb.h"

namespace crema {
namespace {

Bitmap ImageOf(const proto::Datum& datum, Colours colours) {
  if (datum.encoded()) return DecodeImage(datum.data(), colours);
  const int64_t channels = datum.channels(), area = int64_t{datum.height()} * datum.width();
  Require(channels == 1 || channels == 3 || channels == 4, "has ", channels,
          " channels, but an image has 1, 3 or 4");
  Require(datum.float_data().empty(), "holds floats, but an annotated image must hold bytes");
  Bitmap image(channels, datum.height(), datum.width());
  Require(datum.data().size() == image.pixels.size(), "has ", image.pixels.size(),
          " values by its shape, but holds ", datum.data().size());
  for (int64_t c = 0; c < channels; ++c) {
    for (int64_t i = 0; i < area; ++i) image.pixels[i * channels + c] = datum.data()[c * area + i];
  }
  return image;
}

}  // namespace

AnnotatedRecord AnnotatedRecord::Parse(std::string_view bytes, Colours colours) {
  proto::AnnotatedDatum stored;
  Require(bytes.size() <= INT_MAX &&
              stored.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) &&
              stored.has_datum(),
          "is not an AnnotatedDatum; convert_annoset writes those, and the Data layer reads what ",
          "convert_imageset writes");
  AnnotatedRecord record{
      {ImageOf(stored.datum(), colours)}, stored.has_type(), stored.datum().label()};
  for (const proto::AnnotationGroup& group : stored.annotation_group()) {
    for (const proto::Annotation& annotation : group.annotation()) {
      const proto::NormalizedBBox& box = annotation.bbox();
      record.annotated.objects.push_back({{box.xmin(), box.ymin(), box.xmax(), box.ymax()},
                                          group.group_label(),
                                          annotation.instance_id(),
                                          box.difficult()});
    }
  }
  return record;
}

}  // namespace crema
