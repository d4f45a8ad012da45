#pragma once

#include <string>

#include "io/files.h"

namespace crema {
namespace proto {
class Event;
}

// Writes curves to a new TensorBoard event file in `folder`. Points are not buffered.
class EventFile {
 public:
  // TensorBoard discards the points at or after `first_step` in the folder's earlier files.
  EventFile(const std::string& folder, int first_step);
  void Add(const std::string& curve, int step, double value);

 private:
  void Write(proto::Event& event);

  std::string path_;
  File file_;
};

}  // namespace crema
