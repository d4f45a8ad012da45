#include "io/formats/window_file.h"

#include <algorithm>

#include "core/check.h"
#include "io/lists.h"

namespace crema {
namespace {

constexpr int kMaxCoordinate = 1 << 24;

template <class... Values>
void ReadAll(std::istream& words, const char* expected, Values&... values) {
  Require(static_cast<bool>((words >> ... >> values)), "expected ", expected);
}

}  // namespace

// An image's entry has these parts: "# index", which is skipped as a comment; its path; its
// channels, height and width; its number of windows; and a line for each window.
WindowFile WindowFile::Parse(std::string_view text, const std::string& file,
                             const std::string& root) {
  WindowFile parsed;
  std::vector<int> header(4);  // The numbers after the path.
  int unread_boxes = 0;
  ForEachLine(text, file, [&](std::string_view line, int) {
    line = Trimmed(line);
    if (line.starts_with('#') &&
        (line.starts_with("# ") || !IsListedFile(root, std::string(line), file)))
      return;
    std::istringstream words{std::string(line)};
    if (header.size() < 4) {
      while (header.size() < 4 && !words.eof()) {
        ReadAll(words, "the image's channels, height and width, and its number of windows",
                header.emplace_back());
      }
      if (header.size() == 4)
        unread_boxes = FieldInRange("the number of windows", header[3], 0, kMaxCoordinate);
    } else if (unread_boxes == 0) {
      parsed.images.emplace_back(line);
      header.clear();
      return;
    } else {
      Box box{.image = static_cast<int>(parsed.images.size()) - 1};
      ReadAll(words, "a window: label, overlap, x1, y1, x2 and y2", box.label, box.overlap,
              box.left, box.top, box.right, box.bottom);
      for (const int edge : {box.left, box.top, box.right, box.bottom})
        FieldInRange("an edge", edge, -kMaxCoordinate, kMaxCoordinate);
      Require(box.left <= box.right && box.top <= box.bottom, "the window is empty");
      parsed.boxes.push_back(box);
      --unread_boxes;
    }
    Require(words.eof(), "the line has too much on it");
  });
  Require(header.size() == 4 && unread_boxes == 0, file, ": is cut short");
  return parsed;
}

}  // namespace crema
