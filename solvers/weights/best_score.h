#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/reports/evaluation.h"

namespace crema {
namespace proto {
class SolverParameter;
class SolverState;
}  // namespace proto

// The best value so far of the test output that snapshot_highest or snapshot_lowest names.
class BestScore {
 public:
  struct Record {
    double score;
    int iteration;
  };

  // Returns nullopt if the settings name no output. The score comes from the first test net that
  // has the output. Throws if none has it, or if it is not a single number.
  static std::optional<BestScore> From(const proto::SolverParameter& settings,
                                       const std::vector<std::shared_ptr<Net>>& tests);

  const std::string& output() const { return output_; }

  // Returns the score in a result of test net number `net`, if that is a new best.
  std::optional<double> FindBetter(int net, const Evaluation& result) const;

  void Store(proto::SolverState& state) const;
  void Load(const proto::SolverState& state);

  std::optional<Record> record;

 private:
  BestScore(std::string output, bool is_highest, int net)
      : output_(std::move(output)), is_highest_(is_highest), net_(net) {}

  std::string output_;
  bool is_highest_;
  int net_;
};

}  // namespace crema
