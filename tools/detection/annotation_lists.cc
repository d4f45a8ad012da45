// The two small tools that SSD's scripts run before convert_annoset.
#include <gflags/gflags.h>
#include <glog/logging.h>

#include <boost/algorithm/string.hpp>
#include <filesystem>

#include "backend/cpu/jobs.h"
#include "io/annotations/annotation_list.h"
#include "io/annotations/words.h"
#include "io/files.h"
#include "io/images/bitmap.h"
#include "io/lists.h"
#include "io/proto/prototxt.h"
#include "io/text_file.h"
#include "proto/annotation.pb.h"
#include "tools/command.h"

DEFINE_string(name_id_file, "", "lines of an image's name and the id to write in its place");
DEFINE_bool(include_background, false, "adds the background, as class 0");
DEFINE_string(delimiter, " \t", "the characters that part a line's name, number and display name");

namespace crema::tools {
namespace {

void GetImageSize(const Arguments& arguments) {
  Require(arguments.size() == 3, "usage: crema get_image_size ROOT LIST OUTPUT");
  const std::string &root = arguments[0], &list = arguments[1];
  std::map<std::string, std::string> ids;
  if (!FLAGS_name_id_file.empty()) {
    ForEachRowOfWords(FLAGS_name_id_file, [&](const std::vector<std::string>& words, int) {
      Require(words.size() == 2, "the line needs a name and an id");
      ids[words[0]] = words[1];
    });
  }
  const std::vector<ListedPair> pairs = ReadAnnotationList(list, root);
  std::vector<std::string> lines(pairs.size());
  cpu::RunJobs(std::ssize(pairs), [&](int64_t i) {
    WithErrorContext(Text(list, ':', pairs[i].line), [&] {
      const std::string path = FindListed(root, pairs[i].image, list);
      const Bitmap image = ReadImage(path, Colours::kGrey);
      const std::string stem = std::filesystem::path(path).stem();
      Require(FLAGS_name_id_file.empty() || ids.contains(stem), Quoted(stem), " is not in ",
              FLAGS_name_id_file);
      lines[i] = Text(ids.empty() ? stem : ids.at(stem), ' ', image.height, ' ', image.width, '\n');
    });
  });
  WriteFile(arguments[2], boost::join(lines, ""));
  LOG(INFO) << "Wrote the sizes of " << lines.size() << " images to " << arguments[2];
}

void CreateLabelMap(const Arguments& arguments) {
  Require(arguments.size() == 2, "usage: crema create_label_map NAMES OUTPUT");
  constexpr const char* kBackground = "none_of_the_above";
  proto::LabelMap map;
  const auto add = [&](const std::string& name, int label, const std::string& display_name) {
    proto::LabelMapItem& item = *map.add_item();
    item.set_name(name);
    item.set_label(label);
    item.set_display_name(display_name);
  };
  if (FLAGS_include_background) add(kBackground, 0, "background");
  size_t columns = 0;
  ForEachLine(ReadText(arguments[0]), arguments[0], [&](std::string_view line, int) {
    if (Trimmed(line).starts_with('#')) return;
    std::vector<std::string> cells;
    boost::split(cells, Trimmed(line), boost::is_any_of(FLAGS_delimiter), boost::token_compress_on);
    for (std::string& cell : cells) cell = std::string(Unquoted(Trimmed(cell)));
    if (columns == 0) columns = cells.size();
    Require(cells.size() == columns && columns <= 3, "the line has ", cells.size(),
            " columns, but all need the same of a name, a number and a display name; for names "
            "with spaces, give --delimiter=,");
    Require(!cells[0].empty(), "the class has no name");
    LOG_IF(WARNING, map.item_size() <= 1 && cells[0].find_first_of(",;") != std::string::npos)
        << arguments[0] << ": " << Quoted(cells[0])
        << " is taken for one name; --delimiter parts it";
    if (FLAGS_include_background && cells[0] == kBackground) return;
    const double label = columns > 1 ? ParseNumber(cells[1]) : map.item_size();
    const int least = FLAGS_include_background ? 1 : 0;
    Require(label >= least && label <= 1 << 24 && label == static_cast<int>(label),
            "a class's number must be whole, and from ", least, " to ", 1 << 24);
    add(cells[0], static_cast<int>(label), columns > 2 ? cells[2] : cells[0]);
  });
  Require(columns > 0, arguments[0], ": the list is empty");
  WritePrototxt(arguments[1], map);
  LOG(INFO) << "Wrote " << map.item_size() << " classes to " << arguments[1];
}

}  // namespace

Command GetImageSizeCommand() {
  return {"get_image_size",
          "Lists the sizes of a detector's test images, for name_size_file.",
          "[FLAGS] ROOT LIST OUTPUT",
          "voc/ test.txt test_name_size.txt",
          {"name_id_file"},
          GetImageSize};
}

Command CreateLabelMapCommand() {
  return {"create_label_map",
          "Makes a label map from a list of classes.",
          "[FLAGS] NAMES OUTPUT",
          "--include_background classes.txt labelmap.prototxt",
          {"include_background", "delimiter"},
          CreateLabelMap};
}

}  // namespace crema::tools
