#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace crema::tools {

using Arguments = std::vector<std::string>;

struct Command {
  std::string_view name;
  std::string_view summary;
  std::string_view usage;    // What follows "crema NAME".
  std::string_view example;  // Likewise.
  std::vector<std::string> flags;
  // Takes the words after the command's name that are not flags. It fails by throwing.
  void (*run)(const Arguments& arguments);
};

// Caffe's format, which its log parsers need, on stderr. Log files are written only on request.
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
