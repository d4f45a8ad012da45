#include "runtime/reports/evaluation.h"

#include <glog/logging.h>

#include <map>

#include "graph/data_source.h"

namespace crema {
namespace {

// Returns the first data layer that has epochs, and the number of records in one.
std::pair<const Node*, int64_t> FindDataSet(const Model& model) {
  for (const Node& node : model.graph.nodes) {
    DataSource* source = model.layers[node.layer].source();
    if (const int64_t records = source ? source->CountRecords() : 0) return {&node, records};
  }
  return {nullptr, 0};
}

int64_t RowsOf(const Node& node, const Model& model) {
  return model.graph.values[node.tops[0]].shape[0];
}

Evaluation Average(Net& net, int64_t batches, const std::function<double()>& weight_of_batch,
                   const BatchWatcher& each) {
  EvaluationSum sum;
  for (int batch = 0; batch < batches; ++batch) {
    const Evaluation result{net.Forward(), ReadScores(net)};
    sum.Add(result, weight_of_batch());
    if (!each(batch, result.scores)) break;
  }
  return sum.Mean();
}

}  // namespace

void EvaluationSum::Add(const Evaluation& part, double weight) {
  loss_ += weight * part.loss;
  weight_ += weight;
  for (const Score& score : part.scores) {
    Sum& sum = sums_
                   .try_emplace({score.name, score.index},
                                Sum{{score.name, 0, score.loss_weight, score.index}})
                   .first->second;
    sum.score.value += weight * score.value;
    sum.weight += weight;
  }
}

Evaluation EvaluationSum::Mean() const {
  Evaluation mean{weight_ > 0 ? loss_ / weight_ : 0};
  for (const auto& [place, sum] : sums_) mean.scores.emplace_back(sum.score).value /= sum.weight;
  return mean;
}

std::ostream& operator<<(std::ostream& out, const Score& score) {
  out << score.name << " = " << score.value;
  if (score.loss_weight == 0) return out;
  return out << " (* " << score.loss_weight << " = " << score.loss_weight * score.value << " loss)";
}

std::vector<Score> ReadScores(const Net& net) {
  std::vector<Score> scores;
  for (const Net::Output& output : net.outputs()) {
    size_t index = 0;
    for (const double value : output.blob.GetData()) {
      scores.push_back({output.name, value, output.loss_weight, index++});
    }
  }
  return scores;
}

Evaluation Evaluate(Net& net, int batches, const BatchWatcher& each) {
  return Average(
      net, batches, [] { return 1.0; }, each);
}

Evaluation EvaluateOneEpoch(Net& net, const BatchWatcher& each) {
  const Model& model = net.model();
  const auto [data, records] = FindDataSet(model);
  Require(data != nullptr, "one exact pass needs a Data, ImageData or HDF5Data layer");
  const int64_t batches = DivideUp(records, RowsOf(*data, model));
  net.EndAfterOneEpoch();
  return Average(
      net, batches, [&model, node = data] { return static_cast<double>(RowsOf(*node, model)); },
      each);
}

void WarnUnlessWholeEpochs(const Net& net, int batches, const std::string& setting) {
  const auto [data, records] = FindDataSet(net.model());
  if (!data) return;
  const int64_t rows = RowsOf(*data, net.model());
  LOG_IF(WARNING, batches * rows % records != 0)
      << setting << " gives " << batches << " batches of " << rows << ", but the layer "
      << Quoted(data->name) << " has " << records
      << " records, so the scores are not exact; `crema test --iterations=0` makes one exact pass";
}

}  // namespace crema
