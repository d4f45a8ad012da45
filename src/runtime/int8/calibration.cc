#include "runtime/int8/calibration.h"

#include <google/protobuf/text_format.h>

#include "io/files.h"
#include "io/proto/prototxt.h"
#include "io/text_file.h"
#include "proto/calibration.pb.h"

namespace crema {
namespace {

using Stored = proto::Calibration;

Quantization QuantizationOf(const Stored::Blob& blob) {
  RequireField(blob.has_scale(), "scale", "is missing");
  return {FieldInRange("scale", blob.scale(), Quantization::kLeastScale, Quantization::kMostScale),
          FieldInRange("zero_point", blob.zero_point(), 0, Quantization::kLargestByte)};
}

Calibration::Layer LayerOf(const Stored::Layer& layer, const Origin& origin) {
  RequireField(layer.has_weights(), "weights", "is missing");
  for (const float mean : layer.input_mean())
    RequireField(std::isfinite(mean), "input_mean", "must be finite, not ", mean);
  return {layer.weights(),
          layer.precision() == Stored::Layer::INT8,
          {layer.input_mean().begin(), layer.input_mean().end()},
          origin.Where()};
}

}  // namespace

Calibration Calibration::Read(const std::string& path) {
  Stored stored;
  const Origin origin = ParsePrototxt(ReadText(path), path, stored);
  Require(!stored.layer().empty(), path, ": names no layers; `crema calibrate` writes such a file");
  Calibration calibration{path};
  const std::vector<const Origin*> blobs = origin.Entries("blob"), layers = origin.Entries("layer");
  for (int i = 0; i < stored.blob_size(); ++i) {
    const Stored::Blob& blob = stored.blob(i);
    blobs[i]->WithErrorContext("blob " + Quoted(blob.name()) + ": ", [&] {
      Require(calibration.blobs.emplace(BlobKey(blob.name(), blob.layer()), QuantizationOf(blob))
                  .second,
              "is given twice");
    });
  }
  for (int i = 0; i < stored.layer_size(); ++i) {
    const Stored::Layer& layer = stored.layer(i);
    layers[i]->WithErrorContext(LayerSubject(layer.name()), [&] {
      Require(calibration.layers.emplace(layer.name(), LayerOf(layer, *layers[i])).second,
              "is given twice");
    });
  }
  return calibration;
}

// Writes one entry per line, so that a person can find one and edit it.
void Calibration::Write(const std::string& path) const {
  google::protobuf::TextFormat::Printer printer;
  printer.SetSingleLineMode(true);
  printer.SetUseShortRepeatedPrimitives(true);
  std::string text =
      "# For --precision=int8. To keep a layer out of int8, make its precision FLOAT32.\n";
  const auto add = [&](const char* field, const google::protobuf::Message& entry) {
    std::string fields;
    printer.PrintToString(entry, &fields);
    text += Text(field, " { ", fields, "}\n");
  };
  for (const auto& [key, quantization] : blobs) {
    Stored::Blob blob;
    blob.set_name(key.first);
    if (!key.second.empty()) blob.set_layer(key.second);
    blob.set_scale(quantization.scale);
    blob.set_zero_point(quantization.zero_point);
    add("blob", blob);
  }
  for (const auto& [name, own] : layers) {
    Stored::Layer layer;
    layer.set_name(name);
    layer.set_weights(own.weights);
    if (!own.input_means.empty())
      layer.set_precision(own.is_int8 ? Stored::Layer::INT8 : Stored::Layer::FLOAT32);
    layer.mutable_input_mean()->Add(own.input_means.begin(), own.input_means.end());
    add("layer", layer);
  }
  WriteFile(path, text);
}

}  // namespace crema
