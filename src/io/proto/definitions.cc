#include "io/proto/definitions.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "io/proto/fork_spellings.h"
#include "io/proto/legacy_layers.h"
#include "io/proto/prototxt.h"
#include "io/text_file.h"

namespace crema {
namespace {

constexpr int kMaxLayers = 20000;

// Turns the net's `input` fields into a first layer called "input".
void UpgradeInputs(proto::NetParameter& net, Origin& origin) {
  const int inputs = net.input_size();
  if (inputs == 0 && net.input_dim().empty() && net.input_shape().empty()) return;
  const bool by_shape = net.input_dim().empty() && net.input_shape_size() == inputs;
  RequireField(by_shape || (net.input_shape().empty() && net.input_dim_size() == 4 * inputs),
               "input", "needs one input_shape or four input_dim for each name");
  proto::LayerParameter& layer = *net.add_layer();
  layer.set_name("input");
  layer.set_type("Input");
  layer.mutable_top()->Swap(net.mutable_input());
  auto& shapes = *layer.mutable_input_param()->mutable_shape();
  shapes.Swap(net.mutable_input_shape());
  for (int i = 0; i < net.input_dim_size(); ++i) {
    (i % 4 == 0 ? *shapes.Add() : shapes[i / 4]).add_dim(net.input_dim(i));
  }
  net.clear_input_dim();

  auto& layers = *net.mutable_layer();
  std::rotate(layers.pointer_begin(), layers.pointer_end() - 1, layers.pointer_end());
  const std::vector<const Origin*> names = origin.Entries("input");
  const int line = names.empty() ? origin.line : names.front()->line;
  origin.children.insert(origin.children.begin(), Origin{origin.file, line, "layer"});
}

// Moves the deprecated transformation fields of a data layer's own block into transform_param.
template <class Data>
void UpgradeTransform(Data& data, proto::LayerParameter& layer) {
  if (data.has_scale()) layer.mutable_transform_param()->set_scale(data.scale());
  if (data.has_mean_file()) layer.mutable_transform_param()->set_mean_file(data.mean_file());
  if (data.has_crop_size()) layer.mutable_transform_param()->set_crop_size(data.crop_size());
  if (data.has_mirror()) layer.mutable_transform_param()->set_mirror(data.mirror());
  data.clear_scale();
  data.clear_mean_file();
  data.clear_crop_size();
  data.clear_mirror();
}

void UpgradeSolverType(proto::SolverParameter& solver) {
  constexpr std::array kTypes = {"SGD", "Nesterov", "AdaGrad", "RMSProp", "AdaDelta", "Adam"};
  for (const char* type : kTypes) {
    // MyCaffe writes them in capitals.
    const auto matches = [](char given, char usual) { return given == std::toupper(usual); };
    if (solver.has_type() && std::ranges::equal(solver.type(), std::string_view(type), matches))
      solver.set_type(type);
  }
  if (!solver.has_solver_type()) return;
  RequireField(!solver.has_type(), "solver_type", "is the older form of type; give only one");
  solver.set_type(kTypes.at(solver.solver_type()));
  solver.clear_solver_type();
}

bool Holds(const proto::NetStateRule& rule, const proto::NetState& state) {
  const auto is_on = [&](const std::string& stage) {
    return std::ranges::find(state.stage(), stage) != state.stage().end();
  };
  const bool runs_as_test = state.phase() == proto::RUN && rule.phase() == proto::TEST;
  return (!rule.has_phase() || rule.phase() == state.phase() || runs_as_test) &&
         (!rule.has_min_level() || state.level() >= rule.min_level()) &&
         (!rule.has_max_level() || state.level() <= rule.max_level()) &&
         std::ranges::all_of(rule.stage(), is_on) && std::ranges::none_of(rule.not_stage(), is_on);
}

}  // namespace

NetDefinition NetDefinition::Read(const std::string& path) { return Parse(ReadText(path), path); }

NetDefinition NetDefinition::Parse(const std::string& text, const std::string& file) {
  proto::NetParameter message;
  Origin origin = ParsePrototxt(text, file, message);
  return From(std::move(message), std::move(origin));
}

NetDefinition NetDefinition::ParseWithGaps(const std::string& text, const std::string& file) {
  proto::NetParameter message;
  std::vector<Gap> gaps;
  Origin origin = ParsePrototxt(text, file, message, &gaps);
  try {
    NetDefinition definition = From(std::move(message), std::move(origin));
    definition.gaps = gaps;
    return definition;
  } catch (const Error&) {
    if (gaps.empty()) throw;
    RefuseGaps(gaps);
  }
}

NetDefinition NetDefinition::From(proto::NetParameter message, Origin origin) {
  UpgradeLegacyLayers(message, origin);
  origin.WithErrorContext("", [&] {
    UpgradeInputs(message, origin);
    Require(!message.layer().empty(), "the net has no layers");
    Require(message.layer_size() <= kMaxLayers, "the net is past the limit of ", kMaxLayers,
            " layers");
  });
  const std::vector<const Origin*> origins = origin.Entries("layer");
  for (int i = 0; i < message.layer_size(); ++i) {
    proto::LayerParameter& layer = *message.mutable_layer(i);
    if (layer.has_data_param()) UpgradeTransform(*layer.mutable_data_param(), layer);
    if (layer.has_image_data_param()) UpgradeTransform(*layer.mutable_image_data_param(), layer);
    if (layer.has_window_data_param()) UpgradeTransform(*layer.mutable_window_data_param(), layer);
    (i < std::ssize(origins) ? *origins[i] : origin)
        .WithErrorContext(LayerSubject(layer.name()), [&] { UpgradeForkSpellings(layer); });
  }
  return {std::move(message), std::move(origin)};
}

bool IsSelected(const proto::LayerParameter& layer, const proto::NetState& state) {
  RequireField(layer.include().empty() || layer.exclude().empty(), "exclude",
               "cannot stand beside include");
  const auto holds = [&](const proto::NetStateRule& rule) { return Holds(rule, state); };
  return layer.include().empty() ? std::ranges::none_of(layer.exclude(), holds)
                                 : std::ranges::any_of(layer.include(), holds);
}

SolverDefinition SolverDefinition::Read(const std::string& path) {
  return Parse(ReadText(path), path);
}

SolverDefinition SolverDefinition::Parse(const std::string& text, const std::string& file) {
  proto::SolverParameter message;
  Origin origin = ParsePrototxt(text, file, message);
  return From(std::move(message), std::move(origin));
}

SolverDefinition SolverDefinition::From(proto::SolverParameter message, Origin origin) {
  origin.WithErrorContext("", [&] { UpgradeSolverType(message); });
  return {std::move(message), std::move(origin)};
}

}  // namespace crema
