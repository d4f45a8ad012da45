#include "runtime/reports/non_finite.h"

#include <algorithm>
#include <cmath>

namespace crema {
namespace {

// A reducer that does nothing, so that each rank can look for the cause without the others.
class NoSums final : public Reducer {
  void Start(void* /*data*/, int64_t /*count*/, DType /*dtype*/) override {}
  void Finish() override {}
};

bool AllFinite(const std::vector<double>& values) {
  return std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
}

std::string FirstNonFinite(const Model& model, bool has_gradients) {
  const auto say = [&](const Node& node, const std::string& what) {
    return Text(model.layers[node.layer].origin.Where(), ": ", LayerSubject(node.name), what,
                " the first not to be finite");
  };
  for (const Node& node : model.graph.nodes) {
    for (const Operand& operand : node.weights) {
      const Weight& weight = model.weights[operand.id];
      if (weight.learned && !weight.blob->IsFinite()) return say(node, "its weights are");
    }
    for (const int top : node.tops) {
      if (!model.blobs[top]->IsFinite())
        return say(node, "its top " + Quoted(model.graph.values[top].name) + " is");
    }
  }
  for (auto node = model.graph.nodes.rbegin(); has_gradients && node != model.graph.nodes.rend();
       ++node) {
    const auto bad_bottom = [&](const Operand& each) {
      return each.gradient && !AllFinite(model.blobs[each.id]->GetDiff());
    };
    const auto bad_weight = [&](const Operand& each) {
      return each.gradient && !AllFinite(model.weights[each.id].blob->GetDiff());
    };
    if (std::ranges::any_of(node->bottoms, bad_bottom) ||
        std::ranges::any_of(node->weights, bad_weight))
      return say(*node, "its gradient is");
  }
  return "";
}

}  // namespace

std::string TraceNonFinite(const NetDefinition& definition, const Net& net, uint64_t run) try {
  const Model& model = net.model();
  if (std::ranges::any_of(model.graph.nodes,
                          [](const Node& node) { return node.traits.writes_files; }))
    return "";
  Context context = net.context();
  context.reducer = std::make_shared<NoSums>();
  Net twin(definition, context, {.keep_all = true});
  for (size_t id = 0; id < model.weights.size(); ++id)
    twin.model().weights[id].blob->SetData(model.weights[id].blob->GetData());
  for (const Node& node : model.graph.nodes) {
    if (!node.traits.is_input) continue;
    for (const int top : node.tops) {
      twin.model().blobs[top]->Reshape(model.blobs[top]->shape());
      twin.model().blobs[top]->SetData(model.blobs[top]->GetData());
    }
  }
  twin.set_run(run);
  twin.Forward();
  if (std::string found = FirstNonFinite(twin.model(), false); !found.empty()) return found;
  twin.Backward();
  return FirstNonFinite(twin.model(), true);
} catch (const Error&) {
  return "";  // Most likely the twin does not fit in memory.
}

}  // namespace crema
