#include "io/definitions.h"

#include <algorithm>

#include "io/prototxt.h"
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
  const int line = origin.Entries("input").front()->line;
  origin.children.insert(origin.children.begin(), Origin{origin.file, line, "layer"});
}

// Moves the fields that data_param once had into transform_param.
void UpgradeTransform(proto::LayerParameter& layer) {
  const proto::DataParameter& data = layer.data_param();
  if (data.has_scale()) layer.mutable_transform_param()->set_scale(data.scale());
  if (data.has_mean_file()) layer.mutable_transform_param()->set_mean_file(data.mean_file());
  if (data.has_crop_size()) layer.mutable_transform_param()->set_crop_size(data.crop_size());
  if (data.has_mirror()) layer.mutable_transform_param()->set_mirror(data.mirror());
}

}  // namespace

NetDefinition NetDefinition::Read(const std::string& path) { return Parse(ReadText(path), path); }

NetDefinition NetDefinition::Parse(const std::string& text, const std::string& file) {
  proto::NetParameter message;
  Origin origin = ParsePrototxt(text, file, message);
  return From(std::move(message), std::move(origin));
}

NetDefinition NetDefinition::From(proto::NetParameter message, Origin origin) {
  origin.Blame("", [&] {
    RequireField(message.layers().empty(), "layers",
                 "is the syntax of 2014, which crema does not read; write layer");
    RequireField(!message.debug_info(), "debug_info", "is not implemented");
    UpgradeInputs(message, origin);
    Require(!message.layer().empty(), "the net has no layers");
    Require(message.layer_size() <= kMaxLayers, "the net is past the limit of ", kMaxLayers,
            " layers");
  });
  for (proto::LayerParameter& layer : *message.mutable_layer()) UpgradeTransform(layer);
  return {std::move(message), std::move(origin)};
}

SolverDefinition SolverDefinition::Read(const std::string& path) {
  return Parse(ReadText(path), path);
}

SolverDefinition SolverDefinition::Parse(const std::string& text, const std::string& file) {
  SolverDefinition solver;
  solver.origin = ParsePrototxt(text, file, solver.message);
  return solver;
}

}  // namespace crema
