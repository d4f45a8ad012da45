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
  // TensorBoard drops the points from `first_step` on that earlier files in the folder hold.
  EventFile(const std::string& folder, int first_step);
  void Add(const std::string& curve, int step, double value);

 private:
  void Write(proto::Event& event);

  std::string path_;
  File file_;
};

}  // namespace crema
