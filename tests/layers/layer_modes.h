// Every layer that has a gradient, in each of its modes, alone in a net.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "runtime/net.h"

namespace crema::testing {

struct Mode {
  std::string name, settings;
  std::vector<Shape> bottoms;
  int tops = 1;
};

// A bottom of whole numbers below `count`, which has no gradient.
struct Labels {
  int bottom = -1, count = 0;
};

struct Family {
  std::string type, block;  // `block` names the message that holds the modes' settings.
  std::vector<Mode> modes;
  std::string common;  // Settings for every mode, which go outside the block.
  Labels labels;
  double lowest_input = -1;
  double tolerance = 1e-7;  // The tolerance of the gradient check.
};

// One layer type in one mode.
struct Subject {
  static std::vector<Subject> All();

  // The bottoms are x0, x1 and so on. The tops are y0 and y1, or in place the bottoms' names.
  std::string NetText(bool in_place = false) const;
  // Fills the inputs and the weights, and returns the blobs that have gradients.
  std::vector<Blob*> Randomize(Net& net) const;

  Family family;
  Mode mode;
};

inline void PrintTo(const Subject& subject, std::ostream* out) {
  *out << subject.family.type << subject.mode.name;
}

}  // namespace crema::testing
