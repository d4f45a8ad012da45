#include "solvers/preflight.h"

#include <glog/logging.h>

#include <algorithm>
#include <climits>

#include "runtime/weights/weights_hdf5.h"

namespace crema {
namespace {

// Returns the matrix or filters that a layer multiplies its bottom by, or null if it has none.
const Weight* MatrixOf(const Node& node, const Model& model) {
  if (node.weights.empty() || model.layers[node.layer].layer->purpose() == Purpose::kShiftsOrScales)
    return nullptr;
  const Weight& first = model.weights[node.weights[0].id];
  return first.blob->shape().num_axes() >= 2 ? &first : nullptr;
}

bool Rectifies(const Node& node) {
  const auto* activate = std::get_if<role::Activate>(&node.traits.role);
  return activate && activate->activation->rectifier;
}

bool IsAllZeros(const Weight& weight) {
  return std::ranges::all_of(weight.blob->GetData(), [](double value) { return value == 0; });
}

}  // namespace

void RequireSnapshotsFit(const SolverDefinition& solver, const Model& model, int histories) {
  const proto::SolverParameter& settings = solver.message;
  const bool saves_states = settings.snapshot() > 0 || settings.snapshot_after_train();
  if (!saves_states && !settings.has_snapshot_highest() && !settings.has_snapshot_lowest()) return;
  if (settings.snapshot_format() == proto::SolverParameter::HDF5) return RequireHdf5Names(model);
  constexpr size_t kRoomForSettings = 16 << 20;
  const auto bytes = [&](int id) {
    return model.weights[id].blob->count() * SizeOf(model.weights[id].blob->dtype());
  };
  const int copies = saves_states ? histories + (settings.ema_decay() > 0) : 0;
  size_t in_state = 0, in_weights = 0;
  for (int id = 0; id < std::ssize(model.weights); ++id) in_state += copies * bytes(id);
  for (const Node& node : model.graph.nodes) {
    for (const Operand& weight : node.weights)
      in_weights += (settings.snapshot_diff() ? 2 : 1) * bytes(weight.id);
  }
  const size_t largest = std::max(in_state, in_weights);
  Require(largest + kRoomForSettings <= INT_MAX, solver.origin.Where("snapshot_format"),
          ": a snapshot would have a file of ", largest,
          " bytes, and protobuf's limit is 2 GiB; set snapshot_format: HDF5");
}

std::string Fingerprint(const Model& model) {
  std::string text;
  for (const ModelLayer& layer : model.layers) text += layer.settings->SerializeAsString();
  for (const Value& value : model.graph.values) text += Text(value.shape);
  return text;
}

// Leaves out paths and the device's number, which may differ between machines.
std::string Fingerprint(proto::SolverParameter settings) {
  settings.clear_net();
  settings.clear_train_net();
  settings.clear_test_net();
  settings.clear_weights();
  settings.clear_snapshot_prefix();
  settings.clear_device_id();
  return settings.SerializeAsString();
}

void WarnOfZeroWeights(const Model& model) {
  const std::vector<Node>& nodes = model.graph.nodes;
  // A value is a hidden activation if a rectifier or more weights lie between it and a loss.
  std::vector<bool> is_hidden(model.graph.values.size());
  const auto has_hidden_top = [&](const Node& node) {
    return std::ranges::any_of(node.tops, [&](int top) { return is_hidden[top]; });
  };
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    const Weight* matrix = MatrixOf(*node, model);
    // Upsampling does not count, because FCN follows its last layer with a Deconvolution that may
    // learn, but only enlarges the scores.
    const bool transforms = matrix && matrix->lr_mult != 0 &&
                            model.layers[node->layer].layer->purpose() != Purpose::kEnlarges;
    const bool hides =
        has_hidden_top(*node) || transforms || (matrix && IsAllZeros(*matrix)) || Rectifies(*node);
    for (const Operand& bottom : node->bottoms) {
      if (hides && bottom.gradient) is_hidden[bottom.id] = true;
    }
  }
  for (const Node& node : nodes) {
    const Weight* matrix = MatrixOf(node, model);
    const ModelLayer& layer = model.layers[node.layer];
    LOG_IF(WARNING, matrix && matrix->owner == node.layer && matrix->filler.is_left_out() &&
                        matrix->lr_mult != 0 && has_hidden_top(node) && IsAllZeros(*matrix))
        << layer.origin.Where() << ": " << LayerSubject(layer.name)
        << "has no weight_filler, so its weights start as zeros, from which a deep net does not "
           "learn";
  }
}

void WarnOfUnsharedData(const Model& model) {
  for (const Node& node : model.graph.nodes) {
    const ModelLayer& layer = model.layers[node.layer];
    LOG_IF(WARNING, node.traits.runs_on_host && node.bottoms.empty())
        << layer.origin.Where() << ": " << LayerSubject(layer.name)
        << "chooses its own data, so it must see to it that the ranks get different records";
  }
}

}  // namespace crema
