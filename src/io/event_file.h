#pragma once

#include <string>

#include "io/files.h"

namespace crema {
namespace proto {
class Event;
}

// A new file of curves for TensorBoard, in `folder`. Each point is written at once.
class EventFile {
 public:
  explicit EventFile(const std::string& folder);
  void Add(const std::string& curve, int step, double value);

 private:
  void Write(proto::Event& event);

  std::string path_;
  File file_;
};

}  // namespace crema
