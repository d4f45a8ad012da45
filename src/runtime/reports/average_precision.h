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

// Parses SSD's name for a version. Errors begin with `field`.
ApVersion ParseApVersion(const std::string& name, std::string_view field);

// Pools the detections of many batches.
class DetectionTally {
 public:
  // `outputs` names the net's outputs that hold detections.
  DetectionTally(const std::vector<std::string>& outputs, ApVersion version);

  // Collects the detections among one batch's scores.
  void Add(const std::vector<Score>& scores);
  // Replaces the values of each of those outputs with its mean average precision. With a group, all
  // ranks must call this together, and the result covers the batches of all.
  void Summarize(Evaluation& result, Group* group = nullptr);

 private:
  void Gather(Group& group);

  ApVersion version_;
  std::map<std::string, std::vector<float>> rows_;  // The rows so far, by the output's name.
};

// The names of a net's outputs that come from DetectionEvaluate.
std::vector<std::string> EvaluatedDetections(const Net& net);

}  // namespace crema
