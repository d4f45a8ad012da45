// Net and solver prototxts, parsed and brought up to the current syntax.
#pragma once

#include <string>
#include <vector>

#include "core/origin.h"
#include "io/proto/fork_fields.h"
#include "proto/net.pb.h"
#include "proto/solver.pb.h"

namespace crema {

struct NetDefinition {
  static NetDefinition Read(const std::string& path);
  static NetDefinition Parse(const std::string& text, const std::string& file = "net");
  // Like Parse, but records the fields that crema lacks in `gaps`. Model::Build refuses them later,
  // so that one error can list them together with any missing layer types.
  static NetDefinition ParseWithGaps(const std::string& text, const std::string& file);
  // Upgrades a message that is already parsed, such as a net inside a solver.
  static NetDefinition From(proto::NetParameter message, Origin origin);

  proto::NetParameter message;
  Origin origin;  // It has a "layer" entry for each layer.
  std::vector<Gap> gaps;
};

// Whether the layer's include and exclude rules keep it in that state.
bool IsSelected(const proto::LayerParameter& layer, const proto::NetState& state);

struct SolverDefinition {
  static SolverDefinition Read(const std::string& path);
  static SolverDefinition Parse(const std::string& text, const std::string& file = "solver");
  static SolverDefinition From(proto::SolverParameter message, Origin origin);

  proto::SolverParameter message;
  Origin origin;
};

}  // namespace crema
