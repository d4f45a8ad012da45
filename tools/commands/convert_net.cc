// The import_onnx and simplify commands, which both write a prototxt and its weights.
#include <gflags/gflags.h>
#include <glog/logging.h>

#include <charconv>

#include "io/lists.h"
#include "onnx/import.h"
#include "tools/net_flags.h"

DECLARE_string(input);
DEFINE_string(input_shape, "",
              "an input's sizes, as 1x3x224x224; several as NAME=SIZES with commas between");
DEFINE_string(outputs, "",
              "where the net ends, with commas between; by default at its own outputs");
DEFINE_bool(strict, false, "uses only the layers and fields of BVLC Caffe 1.0");
DEFINE_string(output_model, "", "the prototxt to write");
DEFINE_string(output_weights, "", "the .caffemodel to write");

namespace crema::tools {
namespace {

Shape ParseInputShape(const std::string& text) {
  std::vector<int64_t> sizes;
  const char* end = text.data() + text.size();
  for (const char* next = text.data(); next <= end; ++next) {
    next = std::from_chars(next, end, sizes.emplace_back()).ptr;
    Require(sizes.back() > 0 && (next == end || *next == 'x'),
            "--input_shape takes sizes such as 1x3x224x224, not ", Quoted(text));
  }
  return Shape(sizes);
}

simplify::Ends EndsFromFlags() {
  simplify::Ends ends{.outputs = SplitAtCommas(FLAGS_outputs)};
  for (const std::string& entry : SplitAtCommas(FLAGS_input_shape)) {
    const size_t equals = entry.rfind('=');
    const std::string name = equals == std::string::npos ? "" : entry.substr(0, equals);
    Require(ends.input_shapes.emplace(name, ParseInputShape(entry.substr(equals + 1))).second,
            "--input_shape gives ", Quoted(name), " twice");
  }
  return ends;
}

void WriteNet(simplify::Draft draft, const std::string& model, const std::string& weights) {
  if (FLAGS_strict) LowerToBvlc(draft);
  const bool takes_any_batch = draft.takes_any_batch();
  const int layers = WriteDraft(std::move(draft), model, weights);
  LOG(INFO) << "Wrote " << model << " and " << weights << ": " << layers << " layers, for "
            << (takes_any_batch ? "any batch size" : "the declared batch size only");
}

void ImportOnnx(const Arguments& arguments) {
  const std::string input = FileFrom("input", FLAGS_input, arguments);
  Require(!FLAGS_model.empty(), "--model is missing");
  Require(!FLAGS_weights.empty(), "--weights is missing");
  RequireDifferentFiles({input, FLAGS_model, FLAGS_weights});
  WriteNet(onnx_import::Import(input, EndsFromFlags()), FLAGS_model, FLAGS_weights);
}

void Simplify(const Arguments& arguments) {
  Require(!FLAGS_output_model.empty(), "--output_model is missing");
  Require(!FLAGS_output_weights.empty(), "--output_weights is missing");
  RequireDifferentFiles({FileFrom("model", FLAGS_model, arguments), FLAGS_weights,
                         FLAGS_output_model, FLAGS_output_weights});
  simplify::Draft draft =
      DeployDraft(ModelFromFlags(arguments, proto::RUN), FLAGS_weights, EndsFromFlags());
  FreezeLayers(draft);
  FoldChannelMaps(draft, simplify::Folding::kAll);
  WriteNet(std::move(draft), FLAGS_output_model, FLAGS_output_weights);
}

}  // namespace

Command ImportOnnxCommand() {
  return {"import_onnx",
          "Turns an ONNX model into a prototxt and its weights.",
          "--input=FILE.onnx --model=OUT.prototxt --weights=OUT.caffemodel [FLAGS]",
          "--input=net.onnx --model=net.prototxt --weights=net.caffemodel",
          {"input", "model", "weights", "strict", "input_shape", "outputs"},
          ImportOnnx};
}

Command SimplifyCommand() {
  return {"simplify",
          "Writes a net for inference alone, with its normalizations folded.",
          "--model=FILE --weights=FILE --output_model=FILE --output_weights=FILE [FLAGS]",
          "--model=train_val.prototxt --weights=net.caffemodel --output_model=deploy.prototxt "
          "--output_weights=deploy.caffemodel",
          {"model", "weights", "output_model", "output_weights", "strict", "input_shape", "outputs",
           "level", "stage"},
          Simplify};
}

}  // namespace crema::tools
