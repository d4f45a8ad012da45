#include "tools/net_flags.h"

#include <gflags/gflags.h>
#include <glog/logging.h>

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "backend/gpu_module.h"
#include "io/lists.h"
#include "io/text_file.h"

DEFINE_string(model, "", "the net's prototxt");
DEFINE_string(weights, "", "a .caffemodel; train takes several, with commas between");
DEFINE_int32(iterations, 50, "how many batches to run; for test, 0 is one exact pass");
DEFINE_string(phase, "", "TRAIN, TEST or RUN; by default TRAIN for time, and else TEST");
DEFINE_string(plugin, "", "shared libraries with layers of your own, with commas between");
DEFINE_int32(level, 0, "the level that include and exclude rules test");
DEFINE_string(stage, "", "the stages that those rules test, with commas between");
DEFINE_string(gpu, "", "the GPU's number; train takes several, with commas between, or all");
DEFINE_int32(threads, 0, "CPU threads; 0 is OMP_NUM_THREADS, or one for each CPU that it may use");
DEFINE_string(precision, "fp32", "fp32, fp64 or int8; on a GPU also tf32, bf16 or fp16");
DEFINE_string(calibration, "", "for int8, the file that `crema calibrate` wrote");
DEFINE_bool(optimize, true, "false runs the plain reference path");
DEFINE_bool(deterministic, false, "makes a GPU repeat bit for bit, as the CPU always does");
DEFINE_bool(keep_ties, false, "drops Winograd, whose rounding makes equal values unequal");

namespace crema::tools {
namespace {

int ParseGpu(const std::string& text) {
  int number = -1;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  Require(error == std::errc() && *end == '\0' && number >= 0, "--gpu takes a GPU's number, not ",
          Quoted(text));
  return number;
}

}  // namespace

std::vector<std::string> WithNetFlags(std::vector<std::string> own) {
  own.insert(own.end(), {"level", "stage", "gpu", "threads", "precision", "calibration", "optimize",
                         "deterministic", "keep_ties", "plugin"});
  return own;
}

std::string FileFrom(const std::string& flag, const std::string& value,
                     const Arguments& arguments) {
  const size_t allowed = value.empty() ? 1 : 0;
  if (arguments.size() > allowed) Fail("unexpected argument ", Quoted(arguments[allowed]));
  Require(!value.empty() || !arguments.empty(), "--", flag, " is missing");
  return value.empty() ? arguments[0] : value;
}

void RequireDifferentFiles(const std::vector<std::string>& paths) {
  std::vector<std::filesystem::path> seen;
  for (const std::string& path : paths) {
    if (path.empty()) continue;
    std::error_code unknown;
    seen.push_back(std::filesystem::weakly_canonical(std::filesystem::absolute(path), unknown));
    Require(unknown || std::ranges::count(seen, seen.back()) == 1, path,
            ": is named for two of the files");
  }
}

std::vector<int> GpusFromFlags() {
  std::vector<int> gpus;
  if (FLAGS_gpu == "all") {
    for (int gpu = 0; gpu < GpuModule::Get().Count(); ++gpu) gpus.push_back(gpu);
    return gpus;
  }
  for (const std::string& number : SplitAtCommas(FLAGS_gpu)) gpus.push_back(ParseGpu(number));
  return gpus;
}

DeviceOptions DeviceOptionsFromFlags() {
  const std::vector<int> gpus = GpusFromFlags();
  return {.gpu = gpus.empty() ? std::nullopt : std::optional(gpus[0]),
          .threads = FLAGS_threads,
          .precision = ParsePrecision(FLAGS_precision),
          .optimize = FLAGS_optimize,
          .deterministic = FLAGS_deterministic,
          .keep_ties = FLAGS_keep_ties,
          .calibrations = FLAGS_calibration.empty() ? std::vector<std::string>()
                                                    : std::vector{FLAGS_calibration}};
}

proto::Phase PhaseFromFlags(proto::Phase otherwise) {
  proto::Phase phase = otherwise;
  Require(FLAGS_phase.empty() || proto::Phase_Parse(FLAGS_phase, &phase),
          "--phase must be TRAIN, TEST or RUN, not ", Quoted(FLAGS_phase));
  return phase;
}

void ApplyStateFlags(proto::NetState& state) {
  state.set_level(FLAGS_level);
  for (const std::string& stage : SplitAtCommas(FLAGS_stage)) state.add_stage(stage);
}

NetDefinition ModelFromFlags(const Arguments& arguments, proto::Phase phase) {
  const std::string path = FileFrom("model", FLAGS_model, arguments);
  NetDefinition definition = NetDefinition::ParseWithGaps(ReadText(path), path);
  definition.message.mutable_state()->set_phase(phase);
  ApplyStateFlags(*definition.message.mutable_state());
  return definition;
}

void LogShapes(const Net& net) {
  const Graph& graph = net.model().graph;
  for (const Node& node : graph.nodes) {
    LOG(INFO) << "Setting up " << node.name;
    for (const int top : node.tops) {
      const Shape& shape = graph.values[top].shape;
      std::string sizes;
      for (const int64_t size : shape.sizes()) sizes += Text(size, ' ');
      LOG(INFO) << "Top shape: " << sizes << '(' << shape.count() << ')';
    }
  }
  LOG(INFO) << "Memory required for data: " << net.plans().value_bytes();
  LOG(INFO) << "Running on " << net.context().device->name();
}

}  // namespace crema::tools
