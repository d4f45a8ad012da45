#pragma once

#include <string>
#include <vector>

namespace crema::testing {

// A new, empty folder, removed on leaving the scope.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  std::string Path(const std::string& name) const { return root_ + "/" + name; }
  // Returns the sorted names of the folder's entries, hidden ones included.
  std::vector<std::string> List() const;

  // These return the path.
  std::string Write(const std::string& name, const std::string& bytes) const;
  // The keys are "key0", "key1" and so on, so up to ten records keep their order.
  std::string WriteDatabase(const std::string& name, const std::vector<std::string>& records,
                            const std::string& backend = "lmdb") const;

 private:
  std::string root_;
};

// Returns a serialized Datum that stores its pixels as bytes.
std::string ImageRecord(int channels, int height, int width, const std::vector<double>& pixels,
                        int label);

}  // namespace crema::testing
