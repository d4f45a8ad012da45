#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "runtime/net.h"

namespace crema {

struct ClassPrecision {
  int label;
  double precision;  // The class's average precision.
  bool has_detections;
};

// One value of one of a net's outputs.
struct Score {
  std::string name;
  double value;
  float loss_weight;
  size_t index = 0;                     // The position among that output's values.
  std::vector<ClassPrecision> classes;  // Empty unless `value` is a mean average precision.
};

// Prints "loss = 0.5 (* 2 = 1 loss)", as Caffe's logs have it.
std::ostream& operator<<(std::ostream& out, const Score& score);

// The values of the outputs after the last forward run.
std::vector<Score> ReadScores(const Net& net);

struct Evaluation {
  double loss = 0;
  std::vector<Score> scores;
};

// A weighted mean of evaluations. An output may change in size between batches, so each of its
// values has its own total weight.
class EvaluationSum {
 public:
  void Add(const Evaluation& part, double weight);
  Evaluation Mean() const;

 private:
  struct Sum {
    Score score;
    double weight = 0;
  };
  std::map<std::pair<std::string, size_t>, Sum> sums_;
  double loss_ = 0, weight_ = 0;
};

// Sees each batch's number and scores, and stops the evaluation by returning false.
using BatchWatcher = std::function<bool(int, const std::vector<Score>&)>;

// Averages over `batches` forward runs.
Evaluation Evaluate(Net& net, int batches, const BatchWatcher& each);
// Averages over every record of the net's data, exactly once. The net cannot be used afterwards.
Evaluation EvaluateOneEpoch(Net& net, const BatchWatcher& each);

// Warns unless `batches` batches make whole epochs. `setting` names the option that asked for them.
void WarnUnlessWholeEpochs(const Net& net, int batches, const std::string& setting);

}  // namespace crema
