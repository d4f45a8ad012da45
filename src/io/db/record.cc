#include "io/db/record.h"

#include <algorithm>
#include <climits>
#include <cmath>

#include "core/check.h"
#include "proto/blob.pb.h"

namespace crema {

namespace {

bool TryParse(std::string_view bytes, proto::Datum& datum) {
  return bytes.size() <= INT_MAX &&
         datum.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

}  // namespace

double Record::FirstLabel(std::string_view bytes) {
  proto::Datum datum;
  TryParse(bytes, datum);
  return datum.labels().empty() ? datum.label() : datum.labels(0);
}

bool Record::IsEncoded(std::string_view bytes) {
  proto::Datum datum;
  return TryParse(bytes, datum) && datum.encoded();
}

Record Record::Of(const Bitmap& image, std::vector<double> labels) {
  return {{image.channels, image.height, image.width}, true, image.Planes(), std::move(labels)};
}

Record Record::Parse(std::string_view bytes, Colours colours) {
  proto::Datum datum;
  Require(TryParse(bytes, datum), "is not a Datum");
  std::vector<double> labels(datum.labels().begin(), datum.labels().end());
  if (labels.empty()) labels.push_back(datum.label());
  if (datum.encoded()) return Of(DecodeImage(datum.data(), colours), std::move(labels));

  const Shape shape{datum.channels(), datum.height(), datum.width()};
  const bool are_bytes = !datum.data().empty();
  const int64_t count = are_bytes ? std::ssize(datum.data()) : datum.float_data_size();
  Require(count == shape.count() && count > 0, "has shape ", shape, ", but ", count, " values");
  if (are_bytes) return {shape, true, std::move(*datum.mutable_data()), std::move(labels)};
  return {shape,
          false,
          {reinterpret_cast<const char*>(datum.float_data().data()), count * sizeof(float)},
          std::move(labels)};
}

void SetLabels(const std::vector<double>& labels, proto::Datum& datum) {
  const bool fits = std::abs(labels[0]) <= INT_MAX;
  datum.set_label(fits ? static_cast<int>(labels[0]) : 0);
  if (labels.size() > 1 || datum.label() != labels[0])
    datum.mutable_labels()->Assign(labels.begin(), labels.end());
}

std::string_view ColourHint(int64_t channels, int64_t other_channels) {
  if (channels != other_channels && std::max(channels, other_channels) == 4)
    return "; transform_param's force_color drops the alpha of encoded images";
  if (channels * other_channels != 3) return "";
  return "; choose grey or colour images with convert_imageset's --gray, ImageData's is_color, or "
         "transform_param's force_gray or force_color";
}

}  // namespace crema
