#include <gflags/gflags.h>
#include <glog/logging.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <iomanip>
#include <iostream>

#include "core/check.h"
#include "core/suggest.h"
#include "crema/custom_layer.h"
#include "io/lists.h"
#include "tools/command.h"

DECLARE_bool(help);
DECLARE_bool(helpshort);
DECLARE_bool(version);
DECLARE_string(plugin);
DEFINE_bool(h, false, "the same as --help");

namespace crema::tools {
namespace {

void PrintOverview(const std::vector<Command>& commands, std::ostream& out) {
  out << "usage: crema COMMAND [FLAGS]\n\n";
  for (const Command& command : commands) {
    out << "  " << std::left << std::setw(28) << command.name << command.summary << '\n';
  }
  out << "\n`crema COMMAND --help` lists a command's flags.\n\nexample: crema train "
         "--solver=solver.prototxt\n";
}

void PrintHelp(const Command& command) {
  std::cout << command.summary << "\n\nusage: crema " << command.name << ' ' << command.usage
            << "\n\n";
  for (const std::string& name : command.flags) {
    const gflags::CommandLineFlagInfo flag = gflags::GetCommandLineFlagInfoOrDie(name.c_str());
    std::cout << "  --" << std::left << std::setw(15) << name << ' ' << flag.description;
    // gflags writes a double with 17 digits.
    const std::string value =
        flag.type == "double" ? Text(std::stod(flag.default_value)) : flag.default_value;
    if (!value.empty()) std::cout << " (default: " << value << ')';
    std::cout << '\n';
  }
  std::cout << "\nexample: crema " << command.name << ' ' << command.example << '\n';
}

const Command& Find(const std::vector<Command>& commands, const std::string& name) {
  const auto found = std::ranges::find(commands, name, &Command::name);
  if (found != commands.end()) return *found;
  std::vector<std::string> names;
  names.reserve(commands.size());
  for (const Command& command : commands) names.emplace_back(command.name);
  Fail("unknown command ", Quoted(name), Suggestion(name, names));
}

// Another command's flag is only a warning, because scripts written for Caffe pass such flags.
void WarnOfUnusedFlags(const std::vector<Command>& commands, const Command& chosen) {
  std::vector<std::string> settled = chosen.flags;
  for (const Command& other : commands) {
    for (const std::string& name : other.flags) {
      if (std::ranges::count(settled, name) > 0) continue;
      settled.push_back(name);
      LOG_IF(WARNING, !gflags::GetCommandLineFlagInfoOrDie(name.c_str()).is_default)
          << "--" << name << " has no effect on " << chosen.name;
    }
  }
}

// `program` is the name that crema was started by. Caffe's tools are links with their old names.
int Run(const std::string& program, Arguments words) {
  const std::vector<Command> commands = {TrainCommand(),
                                         TestCommand(),
                                         TimeCommand(),
                                         RunCommand(),
                                         ClassifyCommand(),
                                         ClassificationCommand(),
                                         DetectCommand(),
                                         CalibrateCommand(),
                                         DescribeCommand(),
                                         DrawCommand(),
                                         ExportOnnxCommand(),
                                         ImportOnnxCommand(),
                                         SimplifyCommand(),
                                         PlotCommand(),
                                         ExtractFeaturesCommand(),
                                         DeviceQueryCommand(),
                                         ConvertImagesetCommand(),
                                         ConvertAnnosetCommand(),
                                         CreateLabelMapCommand(),
                                         GetImageSizeCommand(),
                                         ComputeImageMeanCommand(),
                                         ConvertCifarDataCommand(),
                                         ConvertMnistDataCommand(),
                                         ConvertMnistSiameseDataCommand(),
                                         UpgradeNetTextCommand(),
                                         UpgradeNetBinaryCommand(),
                                         UpgradeSolverTextCommand()};
  if (std::ranges::count(commands, program, &Command::name) > 0)
    words.insert(words.begin(), program);
  const bool wants_help = FLAGS_help || FLAGS_helpshort || FLAGS_h;
  if (FLAGS_version) {
    // Programs such as DIGITS decide by this what Caffe can do.
    std::cout << (program == "caffe" ? "caffe version 1.0.0\n"
                                     : "crema version " CREMA_VERSION "\n");
  } else if (words.empty()) {
    PrintOverview(commands, wants_help ? std::cout : std::cerr);
    if (!wants_help) return EXIT_FAILURE;
  } else if (const Command& command = Find(commands, words[0]); wants_help) {
    PrintHelp(command);
  } else {
    WarnOfUnusedFlags(commands, command);
    for (const std::string& plugin : SplitAtCommas(FLAGS_plugin)) LoadPlugin(plugin);
    command.run({words.begin() + 1, words.end()});
  }
  Require(!std::cout.flush().fail(), "cannot write to standard output");
  return EXIT_SUCCESS;
}

}  // namespace

int Main(int argc, char** argv) {
  // Importing the Python module has already set logtostderr, before --log_dir was parsed.
  if (google::IsGoogleLoggingInitialized()) FLAGS_logtostderr = false;
  gflags::ParseCommandLineNonHelpFlags(&argc, &argv, /*remove_flags=*/true);
  StartLogging();
  std::signal(SIGXFSZ, SIG_IGN);  // A write past the file size limit then fails like any other.
  try {
    return Run(std::filesystem::path(argv[0]).stem(), {argv + 1, argv + argc});
  } catch (const std::bad_alloc&) {
    std::cerr << "out of memory\n";
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
  }
  return EXIT_FAILURE;
}

}  // namespace crema::tools
