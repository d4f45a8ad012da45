#include "solvers/parallel/rank_consensus.h"

#include <array>
#include <bit>
#include <iomanip>
#include <sstream>

namespace crema {

void RequireConsensus(Group& group, const std::vector<std::pair<std::string, std::string>>& facts) {
  for (const auto& [name, text] : facts) {
    const std::vector<std::string> hashes = group.Gather(Text(std::hash<std::string>()(text)));
    for (size_t rank = 1; rank < hashes.size(); ++rank) {
      if (hashes[rank] != hashes[0])
        throw ConsensusError(Text("rank ", rank, " has a different ", name, " from rank 0"));
    }
  }
}

Evaluation MeanOverRanks(Group* group, const Evaluation& own, double weight) {
  if (!group) return own;
  // Numbers travel as their bit patterns, which a stream reads back exactly, even for a NaN.
  const auto bits = [](double value) { return std::bit_cast<uint64_t>(value); };
  std::ostringstream out;
  out << bits(weight) << ' ' << bits(own.loss);
  for (const Score& score : own.scores) {
    out << ' ' << std::quoted(score.name) << ' ' << score.index << ' ' << bits(score.value) << ' '
        << bits(score.loss_weight);
  }
  EvaluationSum sum;
  for (const std::string& text : group->Gather(out.str())) {
    std::istringstream in(text);
    const auto read = [&] {
      uint64_t value = 0;
      in >> value;
      return std::bit_cast<double>(value);
    };
    const double share = read();
    Evaluation part{read()};
    for (Score score; in >> std::quoted(score.name) >> score.index; part.scores.push_back(score)) {
      score.value = read();
      score.loss_weight = static_cast<float>(read());
    }
    sum.Add(part, share);
  }
  return sum.Mean();
}

std::string FirstOverRanks(Group* group, const std::string& own) {
  if (!group) return own;
  const std::vector<std::string> texts = group->Gather(own);
  for (size_t rank = 0; rank < texts.size(); ++rank) {
    if (!texts[rank].empty()) return Text("rank ", rank, ": ", texts[rank]);
  }
  return "";
}

ConsensusRequests RequestsOverRanks(Group* group, SolverObserver::Request own) {
  using Request = SolverObserver::Request;
  std::array votes = {float(own == Request::kSnapshot), float(own == Request::kStop)};
  if (group) {
    group->Start(votes.data(), votes.size(), DType::kFloat32);
    group->Finish();
  }
  return {votes[0] > 0, votes[1] > 0};
}

}  // namespace crema
