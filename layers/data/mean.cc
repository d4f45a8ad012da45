#include "layers/data/mean.h"

#include <algorithm>

#include "core/check.h"
#include "io/db/record.h"
#include "io/proto/binary_proto.h"
#include "io/proto/stored_blob.h"
#include "proto/blob.pb.h"
#include "proto/data.pb.h"

namespace crema {

CropSize::CropSize(const proto::TransformationParameter& s)
    : height(std::max(s.crop_size(), s.crop_h())), width(std::max(s.crop_size(), s.crop_w())) {
  RequireField((s.crop_h() > 0) == (s.crop_w() > 0), "transform_param",
               "needs both a crop's height and its width");
  RequireField(s.crop_size() == 0 || s.crop_h() == 0, "crop_size",
               "cannot stand beside a height and a width");
}

Mean::Mean(const LayerConfig& config, const proto::TransformationParameter& settings,
           int64_t channels) {
  const auto& given = settings.mean_value();
  if (!settings.has_mean_file()) {
    RequireField(given.size() <= 1 || given.size() == channels, "mean_value", "is given ",
                 given.size(), " times, but the images have ", channels, " channels",
                 ColourHint(given.size(), channels));
    shape = {channels, 0, 0};
    values.assign(given.begin(), given.end());
    values.resize(channels, given.empty() ? 0 : given[0]);
    return;
  }
  RequireField(given.empty(), "mean_value", "cannot stand beside mean_file");
  file = config.Resolve(settings.mean_file());
  proto::BlobProto stored;
  ReadBinaryProto(file, "a mean file", stored);
  const Shape whole = WithErrorContext(file, [&] {
    UnpackRawData(stored);
    return ShapeOf(stored);
  });
  const int rank = whole.num_axes();
  Require(rank >= 3 && whole.count(0, rank - 3) == 1, file, ": has shape ", whole,
          ", which is not that of one image");
  shape = whole.Slice(rank - 3, rank);
  values.resize(whole.count());
  LoadValues(stored, {values.data(), whole});
}

}  // namespace crema
