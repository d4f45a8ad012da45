#include "tools/class_folders.h"

#include <glog/logging.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "core/check.h"
#include "io/class_names.h"
#include "io/images/bitmap.h"

namespace crema::tools {
namespace {

namespace fs = std::filesystem;

// Whether the name is a hidden file's, or one that operating systems and archivers leave behind.
bool IsLitter(const std::string& name) {
  return name.starts_with('.') || name == "__MACOSX" || name == "Thumbs.db" ||
         name == "desktop.ini";
}

std::vector<fs::path> SortedEntries(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::path> entries(fs::directory_iterator(folder, error), {});
  Require(!error, folder.string(), ": cannot list: ", error.message());
  std::erase_if(entries, [](const fs::path& path) { return IsLitter(path.filename()); });
  std::sort(entries.begin(), entries.end());
  return entries;
}

class FolderWalker {
 public:
  void Add(const fs::path& path, const std::string& name, double label, int depth) {
    constexpr int kDeepest = 16;  // Links can form a loop.
    if (fs::is_directory(path)) {
      Require(depth < kDeepest, path.string(), ": is past the limit of ", kDeepest,
              " nested folders");
      for (const fs::path& entry : SortedEntries(path))
        Add(entry, name + "/" + entry.filename().string(), label, depth + 1);
    } else if (HasImageExtension(path.native())) {
      images.push_back({name, {label}});
    } else {
      others.push_back(path);
    }
  }

  std::vector<ListedImage> images;
  std::vector<std::string> others;
};

}  // namespace

std::vector<std::string> ListImages(const std::string& path) {
  if (!fs::is_directory(path)) return {path};
  FolderWalker walker;
  for (const fs::path& entry : SortedEntries(path)) walker.Add(entry, entry, 0, 1);
  LOG_IF(WARNING, !walker.others.empty())
      << "leaving out " << walker.others.size() << " files that are not named as " << kImageFormats
      << " images, such as " << walker.others[0];
  Require(!walker.images.empty(), path, ": has no images");
  std::vector<std::string> paths(walker.images.size());
  std::ranges::transform(walker.images, paths.begin(), &ListedImage::name);
  return paths;
}

std::vector<std::string> ReadFolderNames(const std::string& path, const std::string& root) {
  std::set<std::string> folders;
  std::error_code ignored;  // With a list, the root may be only the start of a name.
  for (const fs::directory_entry& entry : fs::directory_iterator(root, ignored)) {
    if (entry.is_directory(ignored)) folders.insert(ClassKey(entry.path().filename()));
  }
  return ReadClassNames(path,
                        [&](const std::string& name) { return folders.contains(ClassKey(name)); });
}

std::vector<ListedImage> ListClassFolders(const std::string& root,
                                          std::vector<std::string>& names) {
  const bool are_given = !names.empty();
  std::map<std::string, size_t> labels;
  for (size_t label = 0; label < names.size(); ++label)
    labels.emplace(ClassKey(names[label]), label);
  FolderWalker walker;
  for (const fs::path& entry : SortedEntries(root)) {
    const std::string name = entry.filename();
    if (!fs::is_directory(entry)) {
      walker.others.push_back(entry);
      continue;
    }
    const auto [label, is_new] = labels.emplace(ClassKey(name), names.size());
    if (is_new) {
      Require(!are_given, entry.string(), ": is not a class that --labels names");
      Require(name.find_first_of("\r\n") == std::string::npos, entry.string(),
              ": cannot be a line in a file of labels");
      names.push_back(name);
    }
    walker.Add(entry, name, static_cast<double>(label->second), 0);
  }
  LOG_IF(WARNING, !walker.others.empty())
      << "leaving out " << walker.others.size() << " files that are not named as " << kImageFormats
      << " images in a class's folder, such as " << walker.others[0];
  Require(!walker.images.empty(), root, ": has no images in a folder for each class");
  return std::move(walker.images);
}

}  // namespace crema::tools
