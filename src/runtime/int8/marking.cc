#include "runtime/int8/marking.h"

#include <glog/logging.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <iomanip>

#include "graph/int8/int8_step.h"
#include "proto/layer.pb.h"

namespace crema {
namespace {

// Returns why the calibration does not fit the weights with these hashes, or "" if it does.
std::string FindMismatch(const Calibration& calibration,
                         const std::map<std::string, std::string>& hashes) {
  bool shares_a_layer = hashes.empty();
  for (const auto& [name, hash] : hashes) {
    const auto found = calibration.layers.find(name);
    if (found == calibration.layers.end()) continue;
    if (found->second.weights != hash)
      return Text(found->second.where, ": ", LayerSubject(name),
                  "was calibrated with other weights");
    shares_a_layer = true;
  }
  return shares_a_layer ? "" : calibration.file + ": names none of this net's layers";
}

uint64_t HashOf(const Weight& weight, uint64_t seed) {
  if (weight.rounded) return weight.hash_before_rounding;
  const Storage& data = weight.blob->data();
  return XXH3_64bits_withSeed(data.ReadHost(), data.bytes(), seed);
}

uint64_t HashOf(const Model& model, const Node& node, uint64_t seed) {
  for (const Operand& weight : node.weights) seed = HashOf(model.weights[weight.id], seed);
  return seed;
}

std::string Hexadecimal(uint64_t hash) {
  return Text(std::hex, std::setw(16), std::setfill('0'), hash);
}

}  // namespace

std::map<std::string, std::string> HashWeights(const Model& model) {
  std::map<std::string, uint64_t> hashes;
  for (const Node& node : model.graph.nodes) {
    if (!node.weights.empty()) hashes[node.name] = HashOf(model, node, hashes[node.name]);
  }
  std::map<std::string, std::string> texts;
  for (const auto& [name, hash] : hashes) texts[name] = Hexadecimal(hash);
  return texts;
}

std::vector<Calibration::BlobKey> BlobKeysOf(const Model& model) {
  std::vector<Calibration::BlobKey> keys(model.graph.values.size());
  for (const Node& node : model.graph.nodes) {
    // A training net and its deploy net have different layers for the same input.
    for (const int top : node.tops)
      keys[top] = {model.graph.values[top].name, node.bottoms.empty() ? "" : node.name};
  }
  return keys;
}

const Calibration& FindCalibration(const Model& model, std::span<const Calibration> candidates) {
  const std::map<std::string, std::string> hashes = HashWeights(model);
  std::string mismatches;
  for (const Calibration& candidate : candidates) {
    const std::string mismatch = FindMismatch(candidate, hashes);
    if (mismatch.empty()) return candidate;
    mismatches += mismatch + "; ";
  }
  Fail(mismatches, "run `crema calibrate` with this model's weights");
}

void KeepOnlyRounded(Model& model, const Node& node, const Calibration& calibration) {
  std::optional<Int8ConvolutionSpec> product = Int8ProductOf(model.graph, node);
  const auto found = calibration.layers.find(node.name);
  if (!product || JudgeInt8(*product) != Int8Benefit::kFaster || found == calibration.layers.end())
    return;
  const Calibration::Layer& stored = found->second;
  const auto& params = model.layers[node.layer].settings->param();
  const bool may_be_shared = !params.empty() && !params[0].name().empty();
  // Any mismatch is skipped here, because MarkInt8 and FindCalibration report it.
  if (may_be_shared || !stored.is_int8 || std::ssize(stored.input_means) != product->inputs() ||
      !calibration.blobs.contains(BlobKeysOf(model)[node.bottoms[0].id]) ||
      stored.weights != Hexadecimal(HashOf(model, node, 0)))
    return;

  product->input_means = stored.input_means;
  Weight& weight = model.weights[node.weights[0].id];
  std::vector<RoundedFilter> filters(product->outputs());
  for (int channel = 0; channel < product->outputs(); ++channel)
    filters[channel] = RoundFilter(*product, weight.blob->data().ReadHost(), channel);
  weight.hash_before_rounding = HashOf(weight, 0);
  weight.rounded = std::make_shared<std::vector<RoundedFilter>>(std::move(filters));
  weight.blob->Reshape(Shape{0});
  weight.blob->data().Forget();
}

void MarkInt8(Model& model, const Calibration& calibration, Int8Use use, bool is_portable) {
  Graph& graph = model.graph;
  model.is_observed = use == Int8Use::kToObserve;
  const std::vector<Calibration::BlobKey> keys = BlobKeysOf(model);
  for (Value& value : graph.values) {
    const auto found = calibration.blobs.find(keys[value.source]);
    value.quantization = found == calibration.blobs.end() ? Coding() : found->second;
  }
  std::string uncalibrated;
  bool next_is_int8 = false;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    node->int8.reset();
    const std::optional<Int8ConvolutionSpec> product = Int8ProductOf(graph, *node);
    if (!product) continue;
    if (model.is_observed) {
      node->int8 = std::make_shared<Int8Settings>();
      continue;
    }
    const auto found = calibration.layers.find(node->name);
    const bool is_listed = found != calibration.layers.end();
    const bool has_input = graph.values[node->bottoms[0].id].quantization.has_value();
    if (!is_listed || (found->second.is_int8 && !has_input))
      uncalibrated.insert(0, ' ' + Quoted(node->name));
    const Int8Benefit benefit = JudgeInt8(*product);
    const bool gains = use == Int8Use::kEverywhere || benefit == Int8Benefit::kFaster ||
                       (benefit == Int8Benefit::kAsNeighbours && next_is_int8);
    next_is_int8 = gains && is_listed && found->second.is_int8 && has_input;
    if (!next_is_int8) continue;
    const std::vector<float>& means = found->second.input_means;
    Require(means.empty() || std::ssize(means) == product->inputs(), found->second.where, ": ",
            LayerSubject(node->name), "input_mean has ", means.size(),
            " values, but the layer has ", product->inputs(), " inputs");
    node->int8 = std::make_shared<Int8Settings>(
        Int8Settings{means, is_portable, model.weights[node->weights[0].id].rounded});
  }
  LOG_IF(WARNING, !uncalibrated.empty())
      << calibration.file
      << ": lacks these layers or their bottoms, so they run in float32:" << uncalibrated;
}

}  // namespace crema
