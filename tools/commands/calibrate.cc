#include <gflags/gflags.h>
#include <glog/logging.h>

#include <iomanip>
#include <iostream>

#include "io/files.h"
#include "runtime/int8/calibrator.h"
#include "runtime/weights/weights_file.h"
#include "tools/class_folders.h"
#include "tools/inputs/array_input.h"
#include "tools/inputs/image_input.h"
#include "tools/net_flags.h"
#include "tools/terminal/progress.h"

DECLARE_string(output);
DEFINE_string(range, "mse", "how a blob's range is chosen: minmax, percentile or mse");
DEFINE_double(tolerance, 0.1,
              "the most that an output may differ from float32's, as a share of its norm");

namespace crema::tools {
namespace {

RangeMethod RangeMethodFromFlags() {
  if (FLAGS_range == "minmax") return RangeMethod::kMinMax;
  if (FLAGS_range == "percentile") return RangeMethod::kPercentile;
  Require(FLAGS_range == "mse", "--range must be minmax, percentile or mse, not ",
          Quoted(FLAGS_range));
  return RangeMethod::kLeastSquaredError;
}

// Feeds the arrays of --input to the net. If their first axes all have the same size, they are cut
// into batches of the size that the net declares.
void FeedArrays(Net& net, CalibrationJob& job) {
  const auto arrays =
      std::make_shared<std::map<std::string, NumpyArray>>(ArraysFromFlags(net.model()));
  const auto first_axis = [](const Shape& shape) { return shape.num_axes() > 0 ? shape[0] : 0; };
  const int64_t samples = first_axis(arrays->begin()->second.shape);
  const int64_t size = first_axis(net.input(arrays->begin()->first).shape());
  const bool cuts =
      size > 0 && samples > size && std::ranges::all_of(*arrays, [&](const auto& entry) {
        return first_axis(entry.second.shape) == samples;
      });
  job.batches = cuts ? static_cast<int>(DivideUp(samples, size)) : 1;
  job.feed = [&net, arrays, samples, size, cuts](int batch) {
    for (const auto& [name, array] : *arrays) {
      const Shape shape =
          cuts ? array.shape.With(0, std::min(size, samples - batch * size)) : array.shape;
      const int64_t first = cuts ? batch * size * shape.count(1) : 0;
      net.input(name).Reshape(shape);
      net.input(name).SetData(std::span(array.values).subspan(first, shape.count()));
    }
  };
}

std::string Percent(std::optional<double> share) {
  return share ? Text(std::fixed, std::setprecision(2), 100 * *share, '%') : "";
}

void PrintReport(const CalibrationReport& report) {
  size_t longest = 6;
  for (const auto& layer : report.layers) longest = std::max(longest, layer.name.size());
  for (const auto& output : report.outputs) longest = std::max(longest, output.name.size());
  const auto print = [&](const std::string& name, const char* precision, const std::string& error,
                         const std::string& alone) {
    std::cout << std::left << std::setw(static_cast<int>(longest) + 2) << name << std::setw(9)
              << precision << std::right << std::setw(9) << error
              << (alone.empty() ? "" : Text(std::setw(24), alone)) << '\n';
  };
  print("Layer", "Precision", "Error",
        report.layers[0].sensitivity ? "Outputs' error if alone" : "");
  std::string kept;
  for (const auto& layer : report.layers) {
    print(layer.name, layer.is_int8 ? "int8" : "float32", Percent(layer.error),
          Percent(layer.sensitivity));
    if (!layer.is_int8) kept += ' ' + Quoted(layer.name);
  }
  std::cout << '\n';
  print("Output", "", "Error", "");
  for (const auto& output : report.outputs) print(output.name, "", Percent(output.error), "");
  std::cout << '\n'
            << (kept.empty()
                    ? "With every layer in int8, the outputs are within "
                    : "These layers stay in float32:" + kept + "\nThe outputs are then within ")
            << Percent(FLAGS_tolerance) << " of float32's.\n";
}

void CalibrateNet(const Arguments& arguments) {
  Require(!FLAGS_output.empty(), "--output is missing");
  Require(FLAGS_tolerance >= 0, "--tolerance must not be negative");
  Require(FLAGS_iterations > 0, "--iterations must be positive");
  Require(arguments.empty() || FLAGS_input.empty(), "give images or --input, but not both");
  CalibrationJob job{.method = RangeMethodFromFlags(), .tolerance = FLAGS_tolerance};
  std::vector<std::string> images;
  for (const std::string& path : arguments)
    std::ranges::copy(ListImages(path), std::back_inserter(images));

  NetDefinition definition = ModelFromFlags({}, arguments.empty() ? proto::TEST : proto::RUN);
  std::optional<ImageInput> image_input;
  if (!arguments.empty()) image_input.emplace(definition, PreprocessingFromFlags());
  Context context = Context::Create({.threads = DeviceOptionsFromFlags().threads});
  context.seed = 0;  // The same command writes the same file.
  const auto net = LoadNet(definition, FLAGS_weights, context);
  if (image_input) {
    image_input->Attach(*net, definition.origin);
    job.batches = static_cast<int>(images.size());
    job.feed = [&](int batch) { image_input->Set(*net, images[batch]); };
  } else if (!FLAGS_input.empty()) {
    FeedArrays(*net, job);
  } else {
    Require(net->model().input_names().empty(), definition.origin.file,
            ": has no data of its own; give images, or arrays with --input");
    job.batches = FLAGS_iterations;
    job.feed = [&](int batch) { net->set_run(batch); };
  }
  PrepareToWrite(FLAGS_output);

  std::optional<Progress> progress;
  job.progress = [&](const std::string& phase, int64_t done, int64_t total) {
    if (done == 1) {
      progress.reset();
      LOG(INFO) << phase << ", in " << total << " runs.";
      progress.emplace(total);
    }
    progress->Reach(done);
  };
  const CalibrationReport report = Calibrate(*net, job);
  progress.reset();
  report.calibration.Write(FLAGS_output);
  LOG(INFO) << "Wrote " << FLAGS_output;
  PrintReport(report);
}

}  // namespace

Command CalibrateCommand() {
  return {"calibrate",
          "Finds what a net needs to run in int8, and shows the error.",
          "--model=FILE --weights=FILE --output=FILE [FLAGS] [IMAGE|FOLDER...]",
          "--model=train_val.prototxt --weights=net.caffemodel --iterations=10 "
          "--output=net.calibration",
          {"model", "weights", "output", "iterations", "input", "range", "tolerance", "mean_file",
           "mean_value", "scale", "resize", "rgb", "level", "stage", "threads", "plugin"},
          CalibrateNet};
}

}  // namespace crema::tools
