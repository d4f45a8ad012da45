#include "runtime/plan.h"

#include <glog/logging.h>

#include <algorithm>

#include "backend/launch.h"
#include "core/speed_ups.h"
#include "graph/filler_kernel.h"
#include "runtime/plan_kernel.h"

namespace crema {

namespace {

// A value this small is likely to be in the CPU's caches still when its memory is next used.
constexpr size_t kCachedBytes = 8 << 20;

// Concat has work to do even when some of its bottoms are empty.
bool IsIdle(const Node& node, const Frame& frame) {
  const auto is_empty = [](const Tensor& tensor) { return tensor.count() == 0; };
  return !node.traits.may_grow && std::ranges::any_of(frame.bottoms, is_empty) &&
         (node.traits.is_loss || std::ranges::all_of(frame.bottoms, is_empty) ||
          std::ranges::all_of(frame.tops, is_empty));
}

Graph Optimized(Graph graph, DType dtype, bool tuned, bool on_host) {
  if (tuned && IsEnabled(SpeedUp::kFusion)) FuseChains(graph);
  ChooseFormats(graph, dtype, tuned);
  ChooseSideStream(graph, tuned && !on_host && IsEnabled(SpeedUp::kSideStream));
  if (tuned && on_host) ChooseRecomputes(graph);
  return graph;
}

std::vector<bool> FindDiffs(const Graph& graph) {
  std::vector<bool> has_diff(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const int top : node.tops) has_diff[top] = node.backward();
    for (const Operand& bottom : node.bottoms) {
      if (bottom.gradient) has_diff[bottom.id] = true;
    }
  }
  return has_diff;
}

size_t ExposedBytes(const Graph& graph) {
  const std::vector<bool> has_diff = FindDiffs(graph);
  size_t bytes = 0;
  for (size_t id = 0; id < graph.values.size(); ++id) {
    const Value& value = graph.values[id];
    if (value.exposed)
      bytes += value.shape.count() * SizeOf(value.format.dtype) * (has_diff[id] ? 2 : 1);
  }
  return bytes;
}

}  // namespace

Plan::Plan(Model& model, const Context& context)
    : model_(model),
      context_(context),
      device_(*context.device),
      graph_(Optimized(model.graph, context.dtype, device_.tuned(), device_.is_host())),
      state_(device_, sizeof(RunState)),
      has_diff_(FindDiffs(graph_)) {
  device_.Zero(state_.data(), state_.bytes());
  KeepTies(graph_, context.keep_ties);
  for (const Node& node : graph_.nodes) {
    Frame frame{.device = device_,
                .backward = node.backward(),
                .uses_side_stream = node.traits.uses_side_stream,
                .keep_ties = node.keep_ties};
    frame.run = {state_.as<RunState>(), Random(context.seed).Fork(node.layer),
                 static_cast<int>(steps_.size()) + 1};
    frame.ranks = context.ranks();
    steps_.push_back({node, std::move(frame)});
    if (node.traits.may_grow) separate_.resize(2 * graph_.values.size());
  }
  for (int id = 0; id < std::ssize(graph_.values); ++id) {
    if (graph_.values[id].exposed) exposed_.push_back(id);
  }
  Bind();
}

// Builds no text unless `body` throws, which ModelLayer::WithErrorContext alone would.
template <class Body>
void Plan::WithErrorContext(const Node& node, Body&& body) const {
  try {
    body();
  } catch (const Error&) {
    model_.layers[node.layer].WithErrorContext([] { throw; });
  }
}

void Plan::TakeShapes() {
  for (Value& value : graph_.values) value.shape = model_.graph.values[value.source].shape;
}

void Plan::Bind() {
  chosen_.clear();
  TakeShapes();
  const bool repeats_backward =
      model_.keeps_all && std::ranges::any_of(graph_.nodes, &Node::backward);
  layout_ = LayOutMemory(graph_, device_.tuned() && !repeats_backward && separate_.empty(),
                         device_.is_host() ? kCachedBytes : 0);
  if (separate_.empty()) AllocateArena();
  Connect();
  for (Step& step : steps_) Prepare(step);
}

void Plan::Prepare(Step& step) {
  WithErrorContext(step.node, [&] { step.node.operation->Prepare(step.frame); });
  step.prepared_for = step.frame.bottom_shapes();
}

// In an arena the values only shrink from what Bind saw, so they stay where they are.
void Plan::ChooseShapes(size_t index) {
  const Step& chooser = steps_[index];
  std::vector<Shape> shapes;
  WithErrorContext(chooser.node, [&] {
    shapes = chooser.is_idle ? chooser.frame.TopsWithRows(0)
                             : chooser.node.operation->ChooseShapes(chooser.frame);
  });
  const int layer = chooser.node.layer;
  if (chosen_.contains(layer) && chosen_[layer] == shapes) return;
  chosen_.erase(chosen_.lower_bound(layer), chosen_.end());
  ChosenShapes chosen = chosen_;
  chosen[layer] = std::move(shapes);
  model_.Reshape(chosen);
  TakeShapes();
  Connect();
  for (size_t later = index + 1; later < steps_.size(); ++later) {
    Step& step = steps_[later];
    if (!step.is_idle && step.frame.bottom_shapes() != step.prepared_for) Prepare(step);
    if (step.node.traits.chooses_shapes) break;
  }
  chosen_ = std::move(chosen);
}

bool Plan::is_recordable() const {
  return !context_.group && std::ranges::none_of(graph_.nodes, [](const Node& node) {
    return node.traits.chooses_shapes || node.traits.runs_on_host;
  });
}

// The arena serves every layer, so running out of memory is blamed on the one with the largest top.
void Plan::AllocateArena() {
  const auto largest_top = [&](const Node& node) {
    int64_t count = 0;
    for (const int top : node.tops) count = std::max(count, graph_.values[top].shape.count());
    return count;
  };
  WithErrorContext(*std::ranges::max_element(graph_.nodes, {}, largest_top),
                   [&] { arena_.Reserve(device_, layout_.bytes); });
}

size_t Plan::value_bytes() const { return layout_.bytes + ExposedBytes(graph_); }

size_t Plan::EstimateValueBytes(const Model& model) {
  const Graph graph = Optimized(model.graph, DType::kFloat32, /*tuned=*/true, /*on_host=*/true);
  return LayOutMemory(graph, /*reuse=*/true, kCachedBytes).bytes + ExposedBytes(graph);
}

void* Plan::Unexposed(int value, bool diff) {
  if (separate_.empty())
    return arena_.as<std::byte>() + (diff ? layout_.diff : layout_.data)[value];
  return separate_[2 * value + diff].Reserve(device_, View(value, nullptr).bytes());
}

void* Plan::Diff(int value) {
  if (!graph_.values[value].exposed) return Unexposed(value, /*diff=*/true);
  return model_.blobs[value]->diff().WriteDevice();
}

Tensor Plan::View(int value, void* data) const {
  const Value& viewed = graph_.values[value];
  return {data, viewed.shape, viewed.format.dtype, viewed.format.layout};
}

// Points the frames at memory. It goes backwards to find each gradient's first writer.
void Plan::Connect() {
  data_.assign(graph_.values.size(), nullptr);
  std::vector<bool> written(graph_.values.size());
  for (const Node& node : graph_.nodes) {
    for (const int top : node.tops) {
      const Value& value = graph_.values[top];
      written[top] = value.loss_weight != 0 || value.is_output;
      WithErrorContext(node, [&] {
        data_[top] = value.exposed ? model_.blobs[top]->data().WriteDevice()
                                   : Unexposed(top, /*diff=*/false);
        if (has_diff_[top]) Diff(top);
      });
    }
  }
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    const Node& node = step->node;
    Frame& frame = step->frame;
    frame.tops.clear();
    frame.top_diffs.clear();
    step->unwritten_diffs.clear();
    for (const int top : node.tops) {
      if (frame.backward && !written[top]) step->unwritten_diffs.push_back(top);
      frame.tops.push_back(View(top, data_[top]));
      frame.top_diffs.push_back(View(top, frame.backward ? Diff(top) : nullptr));
    }
    if (!frame.tops.empty()) frame.run.skipped = frame.ranks.own * frame.tops[0].count();
    frame.bottoms.clear();
    frame.bottom_diffs.clear();
    for (const auto [id, gradient] : node.bottoms) {
      frame.bottoms.push_back(View(id, data_[id]));
      frame.bottom_diffs.push_back({gradient ? Diff(id) : nullptr, written[id]});
      if (gradient) written[id] = true;
    }
    step->is_idle = IsIdle(node, frame);
    frame.weights.clear();
    frame.weight_diffs.clear();
    for (size_t i = 0; i < node.weights.size(); ++i) {
      Blob& blob = *model_.weights[node.weights[i].id].blob;
      WithErrorContext(node, [&] {
        frame.weights.push_back(
            {const_cast<void*>(blob.data().ReadDevice()), blob.shape(), blob.dtype()});
        frame.weight_diffs.push_back(node.weights[i].gradient ? blob.diff().WriteDevice()
                                                              : nullptr);
      });
    }
  }
}

void Plan::Stage(uint64_t run, LayerRange layers) {
  ForEach(device_, 1, BeginRun{state_.as<RunState>(), run});
  bool moved = false;  // A blob that grew and shrank again has a new address.
  for (const int id : exposed_) moved |= model_.blobs[id]->data().WriteDevice() != data_[id];
  if (moved) Connect();
  StageWeights(layers);
  for (Step& step : steps_) {
    if (layers.contains(step.node.layer))
      WithErrorContext(step.node, [&] { step.node.operation->Stage(step.frame, run); });
  }
}

void Plan::StageWeights(LayerRange layers) {
  bool moved = false;  // A blob has borrowed memory.
  for (Step& step : steps_) {
    if (!layers.contains(step.node.layer)) continue;
    Random hash(step.node.layer);
    for (size_t i = 0; i < step.node.weights.size(); ++i) {
      const Weight& weight = model_.weights[step.node.weights[i].id];
      Storage& data = weight.blob->data();
      if (step.node.traits.updates_weights && !weight.learned) data.WriteDevice();
      moved |= data.ReadDevice() != step.frame.weights[i].data;
      hash = hash.Fork(data.version());
    }
    step.frame.weights_version = hash.Bits(0);
  }
  if (moved) Connect();
}

void Plan::StageBackward() {
  for (const int id : exposed_) {
    if (has_diff_[id]) model_.blobs[id]->diff().WriteDevice();
  }
  for (const Node& node : graph_.nodes) {
    for (const Operand& weight : node.weights) {
      if (weight.gradient) model_.weights[weight.id].blob->diff().WriteDevice();
    }
  }
}

void Plan::ForwardStep(size_t index) {
  const Step& step = steps_[index];
  if (step.node.traits.chooses_shapes) ChooseShapes(index);
  if (step.is_idle) {
    WithErrorContext(step.node, [&] {
      Require(!step.node.traits.spans_ranks || step.frame.ranks.count == 1,
              "has no samples, but the other ranks wait for it");
    });
    for (const Tensor& top : step.frame.tops) Cleared(device_, top, top.bytes());
    return;
  }
  WithErrorContext(step.node, [&] { step.node.operation->Forward(step.frame); });
}

void Plan::BackwardStep(size_t index) {
  const Step& step = steps_[index];
  if (!step.frame.backward) return;
  if (step.is_idle) {
    for (size_t i = 0; i < step.frame.bottoms.size(); ++i) {
      Cleared(device_, step.frame.bottom_diffs[i], step.frame.bottoms[i].bytes());
    }
    return;
  }
  for (const int top : step.unwritten_diffs) device_.Zero(Diff(top), View(top, nullptr).bytes());
  if (step.node.recomputes) {
    const Step& earlier = steps_[*step.node.recomputes];
    earlier.node.operation->Recompute(earlier.frame);
  }
  WithErrorContext(step.node, [&] { step.node.operation->Backward(step.frame); });
}

void Plan::Forward(LayerRange layers) {
  // A conversion belongs to its first reader, but serves the later ones too.
  const auto serves_range = [&](const Node& conversion) {
    return std::ranges::any_of(graph_.nodes, [&](const Node& node) {
      return layers.contains(node.layer) &&
             std::ranges::count(node.bottoms, conversion.tops[0], &Operand::id) > 0;
    });
  };
  for (size_t index = 0; index < steps_.size(); ++index) {
    const Node& node = steps_[index].node;
    const bool is_import = node.is_conversion && !graph_.values[node.tops[0]].exposed;
    if (layers.contains(node.layer) || (is_import && serves_range(node))) ForwardStep(index);
  }
}

void Plan::Backward(const float* loss_scale, LayerRange layers,
                    const std::function<void(size_t)>& after) {
  SeedLosses(loss_scale);
  for (size_t index = steps_.size(); index-- > 0;) {
    if (!layers.contains(steps_[index].node.layer)) continue;
    BackwardStep(index);
    if (after) after(index);
  }
  device_.JoinSideStream();
}

void Plan::SeedLosses(const float* loss_scale) {
  for (const int id : exposed_) {
    const Value& value = graph_.values[id];
    if (value.loss_weight == 0 || !has_diff_[id]) continue;
    VisitReal(context_.dtype, [&]<class T>() {
      ForEach(device_, value.shape.count(),
              FillConstant<T>{value.loss_weight, loss_scale, static_cast<T*>(Diff(id))});
    });
  }
}

void Plan::AddLoss(double* total, LayerRange layers) {
  for (const Node& node : graph_.nodes) {
    for (const int top : node.tops) {
      const Value& value = graph_.values[top];
      if (value.loss_weight == 0 || !layers.contains(node.layer)) continue;
      const int64_t count = value.shape.count();
      VisitReal(context_.dtype, [&]<class T>() {
        ForEachRow(device_, 1, count,
                   AddWeightedSum<T>{static_cast<T*>(data_[top]), count, value.loss_weight, total});
      });
    }
  }
}

void Plan::CheckFaults() {
  RunState state;
  device_.Download(&state, state_.data(), sizeof state);
  if (const Fault& cut = state.fraction; cut.reporter != 0 && !std::exchange(has_warned_, true)) {
    const ModelLayer& layer = model_.layers[steps_[cut.reporter - 1].node.layer];
    LOG(WARNING) << layer.origin.Where() << ": " << LayerSubject(layer.name)
                 << "the label or index " << cut.value << " is not a whole number, and is cut to "
                 << static_cast<int64_t>(cut.value) << " as in Caffe; others may be too";
  }
  const Fault& fault = state.fault;
  if (fault.reporter == 0) return;
  device_.Zero(&state_.as<RunState>()->fault, sizeof fault);
  const Step& step = steps_[fault.reporter - 1];
  WithErrorContext(step.node, [&] { Fail(step.node.operation->Explain(step.frame, fault)); });
}

}  // namespace crema
