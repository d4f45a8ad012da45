#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace crema::tools {

using Arguments = std::vector<std::string>;

// A subcommand of the `crema` program.
struct Command {
  std::string_view name;
  std::string_view summary;
  std::string_view usage;    // What follows "crema NAME".
  std::string_view example;  // An example of those words.
  std::vector<std::string> flags;
  // Receives the words after the command's name that are not flags. It reports failure by throwing.
  void (*run)(const Arguments& arguments);
};

// Starts logging to stderr in Caffe's format, which its log parsers need. Log files are written
// only if --log_dir is set.
void StartLogging();

// The whole program: it parses the flags, runs a command, and returns the exit status. It may be
// called once.
int Main(int argc, char** argv);

Command CalibrateCommand();
Command ClassificationCommand();
Command ClassifyCommand();
Command ComputeImageMeanCommand();
Command ConvertAnnosetCommand();
Command ConvertCifarDataCommand();
Command ConvertImagesetCommand();
Command ConvertMnistDataCommand();
Command ConvertMnistSiameseDataCommand();
Command CreateLabelMapCommand();
Command DescribeCommand();
Command DetectCommand();
Command DeviceQueryCommand();
Command DrawCommand();
Command ExportOnnxCommand();
Command ExtractFeaturesCommand();
Command GetImageSizeCommand();
Command ImportOnnxCommand();
Command PlotCommand();
Command RunCommand();
Command SimplifyCommand();
Command TestCommand();
Command TimeCommand();
Command TrainCommand();
Command UpgradeNetBinaryCommand();
Command UpgradeNetTextCommand();
Command UpgradeSolverTextCommand();

}  // namespace crema::tools
