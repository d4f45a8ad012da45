#include "tools/inputs/image_input.h"

#include <gflags/gflags.h>
#include <glog/logging.h>

#include <charconv>
#include <filesystem>
#include <numeric>

#include "io/db/database.h"
#include "io/db/record.h"
#include "io/lists.h"
#include "layers/annotated/annotated_record.h"

DEFINE_string(mean_file, "", "a mean image to subtract");
DEFINE_string(mean_value, "", "or a value for each channel, with commas between");
DEFINE_double(scale, 1, "what the pixels are then multiplied by");
DEFINE_string(resize, "", "the size before the middle is cut out: SIDE, or HEIGHTxWIDTH");
DEFINE_bool(rgb, false, "gives the net red, green and blue, and not blue, green and red");

namespace crema::tools {
namespace {

template <class Number>
Number ParseFlagNumber(const char* flag, const std::string& text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  Require(error == std::errc() && *end == '\0', flag, " needs a number where it has ",
          Quoted(text));
  return number;
}

// Returns the (channels, height, width) of the images that a data layer reads. Unknown sizes are 0.
Shape StoredShape(const proto::LayerParameter& layer, const LayerConfig& config,
                  const proto::TransformationParameter& transform) {
  if (transform.has_mean_file()) return Mean(config, transform, 0).shape;
  if (layer.type() == "ImageData") {
    const proto::ImageDataParameter& list = layer.image_data_param();
    return {list.is_color() ? 3 : 1, list.new_height(), list.new_width()};
  }
  const std::string source = config.Resolve(layer.data_param().source());
  if (!std::filesystem::exists(source)) {
    return {transform.force_gray()                                        ? 1
            : transform.force_color() || transform.mean_value_size() == 3 ? 3
                                                                          : 0,
            0, 0};
  }
  const Colours colours = transform.force_gray()    ? Colours::kGrey
                          : transform.force_color() ? Colours::kColour
                                                    : Colours::kAsStored;
  return WithErrorContext(source, [&]() -> Shape {
    const std::string record(DatabaseReader::Open(source)->value());
    if (layer.type() == "Data") return Record::Parse(record, colours).shape;
    const Bitmap image = AnnotatedRecord::Parse(record, colours).annotated.image;
    return {image.channels, image.height, image.width};
  });
}

// Returns the index of the first data layer that the net's state selects, or else of the first in
// any phase. Returns -1 if there is none, or if a selected Input layer comes first.
int FindDataLayer(const proto::NetParameter& net) {
  int found = -1;
  for (int i = 0; i < net.layer_size(); ++i) {
    const proto::LayerParameter& layer = net.layer(i);
    const bool is_selected = IsSelected(layer, net.state());
    if (layer.type() == "Input" && is_selected) return -1;
    if (layer.type() != "Data" && layer.type() != "ImageData" && layer.type() != "AnnotatedData")
      continue;
    if (is_selected) return i;
    if (found < 0) found = i;
  }
  return found;
}

// Whether the first layer that reads the input shifts or scales it.
bool NormalizesItsInput(const Model& model, const std::string& input) {
  for (const Node& node : model.graph.nodes) {
    if (node.bottoms.empty() || model.graph.values[node.bottoms[0].id].name != input) continue;
    return model.layers[node.layer].layer->purpose() == Purpose::kShiftsOrScales;
  }
  return false;
}

}  // namespace

ImageInput::Preprocessing PreprocessingFromFlags() {
  ImageInput::Preprocessing given{.is_rgb = FLAGS_rgb};
  if (!FLAGS_mean_file.empty()) given.transform.set_mean_file(FLAGS_mean_file);
  for (const std::string& value : SplitAtCommas(FLAGS_mean_value))
    given.transform.add_mean_value(ParseFlagNumber<float>("--mean_value", value));
  if (!gflags::GetCommandLineFlagInfoOrDie("scale").is_default)
    given.transform.set_scale(static_cast<float>(FLAGS_scale));
  if (FLAGS_resize.empty()) return given;
  const size_t cross = FLAGS_resize.find('x');
  given.resized = {ParseFlagNumber<uint16_t>("--resize", FLAGS_resize.substr(0, cross)),
                   ParseFlagNumber<uint16_t>("--resize", FLAGS_resize.substr(cross + 1))};
  return given;
}

ImageInput::ImageInput(NetDefinition& definition, Preprocessing given)
    : preprocessing_(std::move(given)) {
  if (const int data = FindDataLayer(definition.message); data >= 0) {
    const Origin& origin = *definition.origin.Entries("layer")[data];
    proto::LayerParameter& layer = *definition.message.mutable_layer(data);
    origin.WithErrorContext(LayerSubject(layer.name()), [&] { ReplaceDataLayer(layer, origin); });
  }
}

void ImageInput::Attach(Net& net, const Origin& origin) {
  Fit(net.model(), origin);
  net.input(input_).Reshape(net.input(input_).shape().With(0, 1));
  net.FollowShapes();
}

void ImageInput::Fit(const Model& model, const Origin& origin) {
  const std::vector<std::string> inputs = model.input_names();
  Require(!inputs.empty(), origin.file, ": has no Input, Data or ImageData layer");
  if (input_.empty()) {
    Require(inputs.size() == 1, origin.file, ": has ", inputs.size(),
            " inputs, but an image fills only one");
    input_ = inputs[0];
    // A deploy net does not say how its images were prepared in training.
    const proto::TransformationParameter& flags = preprocessing_.transform;
    LOG_IF(WARNING, !flags.has_mean_file() && flags.mean_value().empty() && !flags.has_scale() &&
                        !NormalizesItsInput(model, input_))
        << origin.file
        << ": gets raw pixels from 0 to 255, which few nets are trained on; give --mean_file, "
           "--mean_value or --scale, or --scale=1 if that is right";
  }
  const Shape shape = std::ranges::find(model.graph.values, input_, &Value::name)->shape;
  Require(shape.num_axes() == 4 && (shape[1] == 1 || shape[1] == 3 || shape[1] == 4), origin.file,
          ": its input is ", shape, ", and not a batch of grey or colour images");

  const proto::LayerParameter none;
  Mean& mean = mean_.emplace(LayerConfig(none, false, origin), preprocessing_.transform, shape[1]);
  Require(mean.shape[0] == shape[1], mean.file, ": has shape ", mean.shape, ", but the net takes ",
          shape[1], " channels");
  if (preprocessing_.averages_mean && !mean.file.empty()) {
    const int64_t pixels = mean.shape.count(1);
    for (int64_t c = 0; c < shape[1]; ++c) {
      const float* plane = &mean.values[c * pixels];
      mean.values[c] = static_cast<float>(std::accumulate(plane, plane + pixels, 0.0) /
                                          static_cast<double>(pixels));
    }
    mean.shape = {shape[1], 0, 0};
  }
  Size& size = preprocessing_.resized;
  if (size.height == 0)
    size = mean.shape[1] > 0 ? Size{mean.shape[1], mean.shape[2]} : Size{shape[2], shape[3]};
  Require(mean.shape[1] == 0 || mean.shape == Shape{shape[1], size.height, size.width}, mean.file,
          ": has shape ", mean.shape, ", which is not the size that --resize gives");
  Require(size.height >= shape[2] && size.width >= shape[3], "images of ", size.height, 'x',
          size.width, " do not cover the net's input, which is ", shape);
  LOG(INFO) << "Images are resized to " << size.height << 'x' << size.width << ", and the middle "
            << shape[2] << 'x' << shape[3] << " is taken, with transform_param { "
            << preprocessing_.transform.ShortDebugString() << " }";
}

void ImageInput::ReplaceDataLayer(proto::LayerParameter& layer, const Origin& origin) {
  const LayerConfig config(layer, false, origin);
  config.RequireTops(1, 2);
  proto::TransformationParameter transform = layer.transform_param();
  if (preprocessing_.transform.has_mean_file() || !preprocessing_.transform.mean_value().empty()) {
    transform.clear_mean_file();
    transform.clear_mean_value();
  }
  transform.clear_mirror();
  transform.clear_distort_param();
  transform.clear_expand_param();
  transform.clear_max_shift();
  transform.clear_random_erasing();
  transform.clear_mixup_alpha();
  transform.MergeFrom(preprocessing_.transform);
  preprocessing_.transform = transform;

  const Shape stored = StoredShape(layer, config, transform);
  Size& size = preprocessing_.resized;
  if (size.height == 0 && !transform.resize_param().empty()) {
    const proto::ResizeParameter& resize = transform.resize_param(0);
    RequireField(resize.resize_mode() == proto::ResizeParameter::WARP, "resize_mode",
                 "must be WARP for single images, which are stretched to the net's size");
    size = {resize.height(), resize.width()};
  }
  if (size.height == 0) size = {stored[1], stored[2]};
  const CropSize crop(transform);
  const Size taken = crop.height > 0 ? Size{crop.height, crop.width} : size;
  Require(taken.height > 0, "nothing tells the size of its images; give --resize, or a deploy net");
  const std::string labels = config.Resolve(layer.data_param().source()) + "/labels.txt";
  if (layer.has_data_param() && std::filesystem::exists(labels)) labels_file_ = labels;
  const std::string map = config.Resolve(layer.annotated_data_param().label_map_file());
  if (std::filesystem::is_regular_file(map)) labels_file_ = map;

  proto::LayerParameter input;
  input.set_name(layer.name());
  input.set_type("Input");
  *input.mutable_top() = layer.top();
  proto::BlobShape& shape = *input.mutable_input_param()->add_shape();
  for (const int64_t dim : {int64_t{1}, stored[0] > 0 ? stored[0] : 3, taken.height, taken.width}) {
    shape.add_dim(dim);
  }
  if (layer.top_size() == 2) input.mutable_input_param()->add_shape()->add_dim(1);
  input_ = layer.top(0);
  layer = input;
}

bool ImageInput::crops(Net& net) const {
  const Shape& shape = net.input(input_).shape();
  return preprocessing_.resized.height != shape[2] || preprocessing_.resized.width != shape[3];
}

void ImageInput::Set(Net& net, const std::string& image_path) const {
  Blob& input = net.input(input_);
  const int64_t channels = input.shape()[1], height = input.shape()[2], width = input.shape()[3];
  const Size size = preprocessing_.resized;
  const Colours colours = channels == 1   ? Colours::kGrey
                          : channels == 3 ? Colours::kColour
                                          : Colours::kAsStored;
  const Bitmap image = ReadImage(image_path, colours).Resized(size.height, size.width);
  Require(image.channels == channels, image_path, ": has no alpha, but the net takes 4 channels");
  const int64_t top = (size.height - height) / 2, left = (size.width - width) / 2;
  std::vector<double> values;
  for (int64_t c = 0; c < channels; ++c) {
    const int64_t source = preprocessing_.is_rgb && channels > 1 && c < 3 ? 2 - c : c;
    for (int64_t y = top; y < top + height; ++y) {
      for (int64_t x = left; x < left + width; ++x) {
        const float mean =
            mean_->values[mean_->shape[1] > 0 ? (c * size.height + y) * size.width + x : c];
        values.push_back((static_cast<float>(image.row(y)[x * channels + source]) - mean) *
                         preprocessing_.transform.scale());
      }
    }
  }
  input.SetData(values);
}

}  // namespace crema::tools
