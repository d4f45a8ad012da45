#include "solvers/weights/best_score.h"

#include <algorithm>
#include <cmath>

#include "core/suggest.h"
#include "proto/solver.pb.h"
#include "runtime/reports/average_precision.h"

namespace crema {

std::optional<BestScore> BestScore::From(const proto::SolverParameter& settings,
                                         const std::vector<std::shared_ptr<Net>>& tests) {
  const bool is_highest = settings.has_snapshot_highest();
  if (!is_highest && !settings.has_snapshot_lowest()) return {};
  RequireField(!is_highest || !settings.has_snapshot_lowest(), "snapshot_lowest",
               "cannot stand beside snapshot_highest");
  const char* field = is_highest ? "snapshot_highest" : "snapshot_lowest";
  const std::string& name = is_highest ? settings.snapshot_highest() : settings.snapshot_lowest();
  RequireField(!tests.empty(), field, "needs a test net, so set test_iter and test_interval");

  std::vector<std::string> known;
  for (int net = 0; net < std::ssize(tests); ++net) {
    for (const Net::Output& output : tests[net]->outputs()) {
      known.push_back(output.name);
      if (output.name != name) continue;
      const bool is_summarized = settings.eval_type() == "detection" &&
                                 std::ranges::count(EvaluatedDetections(*tests[net]), name) > 0;
      RequireField(is_summarized || output.blob.count() == 1, field, Quoted(name),
                   " must be a single number, but has shape ", output.blob.shape());
      RequireField(settings.test_iter(net) > 0, field, Quoted(name),
                   " is never worked out, because its net's test_iter is 0");
      return BestScore(name, is_highest, net);
    }
  }
  FailField(field, Quoted(name), " is not an output of a test net", Suggestion(name, known));
}

std::optional<double> BestScore::FindBetter(int net, const Evaluation& result) const {
  const auto found = std::ranges::find(result.scores, output_, &Score::name);
  if (net != net_ || found == result.scores.end() || !std::isfinite(found->value)) return {};
  const double score = found->value;
  const bool is_better = !record || (is_highest_ ? score > record->score : score < record->score);
  return is_better ? std::optional(score) : std::nullopt;
}

void BestScore::Store(proto::SolverState& state) const {
  if (!record) return;
  state.set_best_score(record->score);
  state.set_best_iter(record->iteration);
}

void BestScore::Load(const proto::SolverState& state) {
  Require(std::isfinite(state.best_score()), "its best score is not finite");
  record.reset();
  if (state.has_best_score()) record = {state.best_score(), state.best_iter()};
}

}  // namespace crema
