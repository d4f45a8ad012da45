#include "onnx/import/layer_names.h"

#include <algorithm>
#include <cctype>

namespace crema::onnx_import {
namespace {

constexpr size_t kMaxNameLength = 200;

// PyTorch calls a node "/layer1/layer1.0/conv1/Conv" if its module is layer1.0.conv1.
std::string ModuleOf(std::string_view scopes) {
  std::string module;
  for (size_t end = 0; (end = scopes.find('/')) != std::string_view::npos;
       scopes.remove_prefix(end + 1)) {
    const std::string scope(scopes.substr(0, end));
    const size_t dot = scope.rfind('.');
    const bool repeats = dot != std::string::npos && module.ends_with(scope.substr(0, dot));
    module += repeats ? scope.substr(dot) : (module.empty() ? "" : ".") + scope;
  }
  return module;
}

std::string Suggested(const Operator& op) {
  const std::string_view weights = op.inputs.size() > 1 ? std::string_view(op.inputs[1]) : "";
  for (const std::string_view suffix : {".weight", "_weight", "_w"}) {
    if (weights.ends_with(suffix))
      return std::string(weights.substr(0, weights.size() - suffix.size()));
  }
  const std::string& name = op.name.empty() ? op.outputs[0] : op.name;
  if (name.starts_with('/')) return ModuleOf(std::string_view(name).substr(1));
  // As in "conv1/Conv" and "node_relu_3".
  if (const size_t last = name.rfind('/' + op.type); last != std::string::npos)
    return name.substr(0, last);
  return name.starts_with("node_") ? name.substr(5) : name;
}

}  // namespace

std::string LayerNameFor(const Operator& op) {
  std::string name = Suggested(op);
  const bool has_word = std::ranges::any_of(name, [](unsigned char c) { return !std::isdigit(c); });
  return has_word && name.size() <= kMaxNameLength ? name : "";
}

}  // namespace crema::onnx_import
