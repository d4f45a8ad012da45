// Mean average precision, from the tops of DetectionEvaluate.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/reports/evaluation.h"

namespace crema {

enum class ApVersion {
  kIntegral,     // Σ precision·Δrecall.
  kMaxIntegral,  // The same, with the best precision at that recall or more: VOC 2010 and later.
  k11Point,      // The mean of those best precisions at recalls 0, 0.1, ... 1: VOC 2007.
};

// From SSD's names. Errors begin with `field`.
ApVersion ParseApVersion(const std::string& name, std::string_view field);

// Pools the detections of many batches.
class DetectionTally {
 public:
  // It takes the outputs with these names.
  DetectionTally(const std::vector<std::string>& outputs, ApVersion version);

  // One batch's scores.
  void Add(const std::vector<Score>& scores);
  // Puts the mean average precision of each of those outputs in the place of its values. With a
  // group, every rank calls it at once, and it covers the batches of all.
  void Summarize(Evaluation& result, Group* group = nullptr);

 private:
  void Gather(Group& group);

  ApVersion version_;
  std::map<std::string, std::vector<float>> rows_;  // Of each output.
};

// The names of a net's outputs that come from DetectionEvaluate.
std::vector<std::string> EvaluatedDetections(const Net& net);

}  // namespace crema
