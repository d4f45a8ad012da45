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
  // The same, but fields that crema lacks are left to Model::Build to refuse, which can list the
  // missing types of layers with them.
  static NetDefinition ParseWithGaps(const std::string& text, const std::string& file);
  // From a message that was parsed as part of another.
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
