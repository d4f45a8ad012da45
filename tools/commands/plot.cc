#include <gflags/gflags.h>

#include <filesystem>

#include "core/check.h"
#include "io/files.h"
#include "io/formats/chart.h"
#include "io/lists.h"
#include "io/text_file.h"
#include "tools/command.h"

DEFINE_string(output, "", "the file to write");

namespace crema::tools {
namespace {

void Plot(const Arguments& arguments) {
  Require(!arguments.empty(), "usage: crema plot LOG... --output=FILE.svg");
  Require(FLAGS_output.ends_with(".svg"), "--output must name an .svg file");
  std::string text;
  for (const std::string& log : arguments) text += ReadText(log, kMaxListBytes) + '\n';
  const std::vector<Curve> curves = ParseTrainingLog(text);
  Require(!curves.empty(), arguments[0],
          ": has no losses or scores; train prints its log when it is piped, or with --log_dir");
  PrepareToWrite(FLAGS_output);
  WriteFile(FLAGS_output, DrawChart(curves, std::filesystem::path(arguments[0]).filename()));
}

}  // namespace

Command PlotCommand() {
  return {"plot",
          "Draws the loss, scores and rate in a training log, crema's or Caffe's.",
          "LOG... --output=FILE.svg",
          "train.log --output=curve.svg",
          {"output"},
          Plot};
}

}  // namespace crema::tools
