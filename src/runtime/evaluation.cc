#include "runtime/evaluation.h"

namespace crema {

std::ostream& operator<<(std::ostream& out, const Score& score) {
  out << score.name << " = " << score.value;
  if (score.loss_weight == 0) return out;
  return out << " (* " << score.loss_weight << " = " << score.loss_weight * score.value << " loss)";
}

std::vector<Score> ReadScores(const Net& net) {
  std::vector<Score> scores;
  for (const Net::Output& output : net.outputs()) {
    for (const double value : output.blob.GetData()) {
      scores.push_back({output.name, value, output.loss_weight});
    }
  }
  return scores;
}

Evaluation Evaluate(Net& net, int batches,
                    const std::function<bool(int, const std::vector<Score>&)>& each) {
  Evaluation mean;
  int done = 0;
  for (bool goes_on = true; goes_on && done < batches; ++done) {
    mean.loss += net.Forward();
    const std::vector<Score> scores = ReadScores(net);
    if (done == 0) mean.scores = scores;
    Require(scores.size() == mean.scores.size(),
            "the net's outputs change in size between batches, so they have no mean");
    for (size_t i = 0; done > 0 && i < scores.size(); ++i) mean.scores[i].value += scores[i].value;
    goes_on = each(done, scores);
  }
  if (done > 0) mean.loss /= done;
  for (Score& score : mean.scores) score.value /= done;
  return mean;
}

}  // namespace crema
