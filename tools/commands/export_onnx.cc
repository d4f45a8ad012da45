#include <gflags/gflags.h>
#include <glog/logging.h>

#include "io/files.h"
#include "onnx/export.h"
#include "runtime/weights/weights_file.h"
#include "tools/net_flags.h"

DECLARE_string(output);
DEFINE_bool(fixed_shapes, false,
            "fixes the batch and the image size, as OpenCV needs for some layers");

namespace crema::tools {
namespace {

void ExportOnnx(const Arguments& arguments) {
  Require(!FLAGS_output.empty(), "--output is missing");
  NetDefinition definition = ModelFromFlags(arguments, proto::RUN);
  std::optional<StoredWeights> weights;
  if (!FLAGS_weights.empty()) weights.emplace(StoredWeights::Read(FLAGS_weights)).Fit(definition);
  onnx::RequireExporters(definition);
  const Context context = Context::Create({});
  Model model = Model::Build(definition, context, {.backward = false, .fills = false});
  Require(weights || model.weights.empty(), "--weights is missing");
  if (weights) weights->LoadAllInto(model, context);
  const bool has_free_size = onnx::Export(model, FLAGS_output, FLAGS_fixed_shapes);
  LOG(INFO) << "Wrote " << FLAGS_output
            << (FLAGS_fixed_shapes ? ", for the declared shapes" : ", for any batch")
            << (has_free_size ? " and image size" : "");
}

}  // namespace

Command ExportOnnxCommand() {
  return {"export_onnx",
          "Writes a net and its weights as an ONNX model.",
          "--model=FILE --weights=FILE --output=FILE.onnx [FLAGS]",
          "--model=deploy.prototxt --weights=net.caffemodel --output=net.onnx",
          {"model", "weights", "output", "fixed_shapes", "level", "stage"},
          ExportOnnx};
}

}  // namespace crema::tools
