#include "runtime/plan.h"

#include <algorithm>

#include "backend/launch.h"
#include "runtime/plan_graph.h"
#include "runtime/plan_kernel.h"

namespace crema {
namespace {

using Action = Schedule::Action;

// Whether empty bottoms leave the step nothing to compute. One empty bottom is not always enough,
// because a Concat still copies the others.
bool IsIdle(const Node& node, const Frame& frame) {
  const auto is_empty = [](const Tensor& tensor) { return tensor.count() == 0; };
  return !node.traits.may_grow && std::ranges::any_of(frame.bottoms, is_empty) &&
         (node.traits.is_loss || std::ranges::all_of(frame.bottoms, is_empty) ||
          std::ranges::all_of(frame.tops, is_empty));
}

Target TargetOf(const Context& context) {
  return {context.dtype, context.device->tuned(), context.device->is_host()};
}

}  // namespace

Plan::Plan(const Model& model, LayerRange layers, Shared& shared)
    : model_(model),
      shared_(shared),
      device_(*shared.context.device),
      layers_(layers),
      graph_(MakePlanGraph(model, layers, TargetOf(shared.context))),
      has_diff_(graph_.FindDiffs()),
      arena_(graph_.backward() ? own_arena_ : shared.arena) {
  for (const Node& node : graph_.nodes) {
    Frame frame{.device = device_,
                .backward = node.backward(),
                .uses_side_stream = node.traits.uses_side_stream,
                .keep_ties = node.keep_ties,
                .cache = model.layers[node.layer].cache.get(),
                .run = {shared.state.as<RunState>(), Random(shared.context.seed).Fork(node.layer),
                        node.layer + 1},
                .ranks = shared.context.ranks()};
    steps_.push_back({graph_, node, std::move(frame)});
  }
  for (int id = 0; id < std::ssize(graph_.values); ++id) {
    if (graph_.values[id].exposed) exposed_.push_back(id);
  }
  Bind();
}

size_t Plan::EstimateArenaBytes(const Model& model) {
  const Target target;
  const Graph graph = MakePlanGraph(model, {}, target);
  const Views views = MakeViews(graph, target.view_policy());
  const Schedule schedule = MakeSchedule(graph, views, FindGivenDiffs(graph, {}));
  const std::vector<std::vector<Workspace>> none(graph.nodes.size());
  return LayOutMemory(graph, views, schedule, none, /*reuse=*/true, target.small_bytes()).bytes;
}

// Like ModelLayer::WithErrorContext, but builds the layer's description only if `body` throws.
template <class Body>
void Plan::WithErrorContext(const Node& node, Body&& body) const {
  try {
    body();
  } catch (const Error&) {
    model_.layers[node.layer].WithErrorContext([] { throw; });
  }
}

bool Plan::CanBind() const {
  return std::ranges::all_of(graph_.values, [&](const Value& value) {
    return value.shape.num_axes() == model_.graph.values[value.source].shape.num_axes();
  });
}

void Plan::TakeShapes() {
  for (Value& value : graph_.values) value.shape = model_.graph.values[value.source].shape;
  ViewPolicy policy = TargetOf(shared_.context).view_policy();
  policy.shares &= !model_.is_observed;
  views_ = MakeViews(graph_, policy);
  schedule_ = MakeSchedule(graph_, views_, FindGivenDiffs(graph_, layers_));
}

void Plan::Bind() {
  TakeShapes();
  // Operations say what workspaces they need only once they are prepared, so the arena comes last.
  is_placed_ = false;
  workspaces_.assign(steps_.size(), {});
  Connect();
  for (size_t index = 0; index < steps_.size(); ++index) {
    Step& step = steps_[index];
    step.operation.reset();
    if (views_.is_elided[index] || step.is_idle) continue;
    WithErrorContext(step.node, [&] {
      step.operation = step.node.descriptor->Prepare(step.frame);
      workspaces_[index] = step.operation->Workspaces(step.frame);
    });
  }
  const bool may_repeat_backward = model_.keeps_all && graph_.backward();
  layout_ = LayOutMemory(graph_, views_, schedule_, workspaces_,
                         /*reuse=*/device_.tuned() && !may_repeat_backward,
                         TargetOf(shared_.context).small_bytes());
  AllocateArena();
  is_placed_ = true;
  Connect();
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

void* Plan::Address(const Region& region, bool diff) const {
  const Value& value = graph_.values[region.buffer];
  if (value.exposed) {
    // ReadDevice leaves the blob's version alone. Stage marks the blobs that will be written.
    Blob& blob = BlobOf(region.buffer);
    return const_cast<void*>((diff ? blob.diff() : blob.data()).ReadDevice());
  }
  // Until the arena is laid out, any address will do except null, which means "not needed".
  if (!is_placed_) return shared_.state.data();
  return arena_.as<std::byte>() + (diff ? layout_.diff : layout_.data)[region.buffer] +
         views_.Offset(region) * SizeOf(value.format.dtype);
}

Tensor Plan::TensorOf(int value, bool diff) const {
  const auto [dtype, layout] = graph_.values[value].format;
  const Region& region = views_.regions[value];
  return {!diff || has_diff_[value] ? Address(region, diff) : nullptr, graph_.values[value].shape,
          dtype, layout, views_.PixelStride(region)};
}

// Points the frames at memory.
void Plan::Connect() {
  for (size_t index = 0; index < steps_.size(); ++index)
    WithErrorContext(steps_[index].node, [&] { ConnectStep(index); });
  HasMoved();
}

void Plan::ConnectStep(size_t index) {
  const Node& node = steps_[index].node;
  Frame& f = steps_[index].frame;
  for (auto* tensors : {&f.bottoms, &f.tops, &f.top_diffs, &f.weights, &f.workspaces, &f.carried})
    tensors->clear();
  f.bottom_diffs.clear();
  f.weight_diffs.clear();
  for (const int top : node.tops) {
    f.tops.push_back(TensorOf(top, /*diff=*/false));
    f.top_diffs.push_back(TensorOf(top, /*diff=*/true));
  }
  for (size_t i = 0; i < node.bottoms.size(); ++i) {
    const auto [id, gradient] = node.bottoms[i];
    f.bottoms.push_back(TensorOf(id, /*diff=*/false));
    f.bottom_diffs.push_back({gradient ? TensorOf(id, /*diff=*/true).data : nullptr,
                              schedule_.accumulates[index][i], f.bottoms.back().pixel_stride});
  }
  for (const auto [id, gradient] : node.weights) {
    Blob& blob = *model_.weights[id].blob;
    f.weights.push_back({const_cast<void*>(blob.data().ReadDevice()), blob.shape(), blob.dtype()});
    f.weight_diffs.push_back(gradient ? blob.diff().WriteDevice() : nullptr);
  }
  for (size_t i = 0; i < workspaces_[index].size(); ++i) {
    const Workspace& wanted = workspaces_[index][i];
    f.workspaces.push_back({arena_.as<std::byte>() + layout_.workspaces[index][i], wanted.shape,
                            wanted.dtype, wanted.layout});
  }
  for (const std::shared_ptr<Blob>& blob : model_.layers[node.layer].carried)
    f.carried.push_back({blob->data().WriteDevice(), blob->shape(), blob->dtype()});
  if (!f.tops.empty()) f.run.skipped = f.ranks.own * f.tops[0].count();
  steps_[index].is_idle = IsIdle(node, f);
}

// Returns whether the arena or an exposed blob has moved since the last call. A blob moves if it
// borrows memory, or grows and shrinks again. The shared arena moves if another plan enlarges it.
bool Plan::HasMoved() {
  connected_.resize(1 + 2 * exposed_.size());
  bool has_moved = false;
  auto noted = connected_.begin();
  const auto note = [&](const void* address) {
    has_moved |= std::exchange(*noted++, address) != address;
  };
  note(arena_.data());
  for (const int id : exposed_) {
    note(BlobOf(id).data().ReadDevice());
    note(has_diff_[id] ? BlobOf(id).diff().ReadDevice() : nullptr);
  }
  return has_moved;
}

bool Plan::Stage(uint64_t run) {
  bool has_changed = HasMoved();
  if (has_changed) Connect();
  has_changed |= StageWeights();
  for (Step& step : steps_) {
    for (const int top : step.node.tops) {
      if (graph_.values[top].exposed) BlobOf(top).data().WriteDevice();
    }
    if (step.operation)
      WithErrorContext(step.node, [&] { step.operation->Stage(step.frame, run); });
  }
  return has_changed;
}

bool Plan::StageWeights() {
  bool has_moved = false, has_new_factor = false;
  for (Step& step : steps_) {
    Random hash(step.node.layer);
    for (size_t i = 0; i < step.node.weights.size(); ++i) {
      const Weight& weight = model_.weights[step.node.weights[i].id];
      Storage& data = weight.blob->data();
      const Traits& traits = step.node.traits;
      if (weight.learned ? traits.rescales_weights && step.frame.weight_diffs[i]
                         : traits.updates_weights)
        data.WriteDevice();
      has_moved |= data.ReadDevice() != step.frame.weights[i].data;  // Borrowing moves a blob.
      hash = hash.Fork(data.version());
    }
    step.frame.weights_version = hash.Bits(0);
    const double factor = model_.layers[step.node.layer].factor().value_or(1);
    has_new_factor |= std::exchange(step.frame.factor, factor) != factor;
  }
  if (has_moved) Connect();
  return has_moved || has_new_factor;
}

std::vector<Shape> Plan::ChooseShapes() {
  const Step& step = steps_.front();
  std::vector<Shape> shapes;
  WithErrorContext(step.node, [&] {
    shapes = step.is_idle ? step.frame.TopsWithRows(0) : step.operation->ChooseShapes(step.frame);
  });
  return shapes;
}

// Unlike Bind, this keeps the step's operation, and so whatever its ChooseShapes has computed.
void Plan::FollowChosenShapes() {
  TakeShapes();
  Connect();
  for (const int top : steps_.front().node.tops) BlobOf(top).data().WriteDevice();
}

void Plan::Forward(const AfterStep& after) {
  if (arena_.data() != connected_[0]) Connect();
  for (const Schedule::Entry& entry : schedule_.forward) Run(entry, after);
}

void Plan::StageBackward() {
  bool has_moved = HasMoved();
  for (const int id : exposed_) {
    if (has_diff_[id]) BlobOf(id).diff().WriteDevice();
  }
  for (const Step& step : steps_) {
    for (size_t i = 0; i < step.node.weights.size(); ++i) {
      const auto [id, gradient] = step.node.weights[i];
      Blob& blob = *model_.weights[id].blob;
      has_moved |= blob.data().ReadDevice() != step.frame.weights[i].data;
      if (gradient) has_moved |= blob.diff().WriteDevice() != step.frame.weight_diffs[i];
    }
  }
  if (has_moved) Connect();
}

void Plan::Backward(const AfterStep& after) {
  for (const Schedule::Entry& entry : schedule_.backward) Run(entry, after);
  device_.JoinSideStream();
}

void Plan::Run(const Schedule::Entry& entry, const AfterStep& after) {
  const Step& step = steps_[entry.node];
  const Frame& f = step.frame;
  WithErrorContext(step.node, [&] {
    switch (entry.action) {
      case Action::kForward:
        if (!step.is_idle) return step.operation->Forward(f);
        Require(!step.node.traits.spans_ranks || f.ranks.count == 1,
                "has no samples, but the other ranks wait for it");
        for (const Tensor& top : f.tops) Cleared(device_, top, top.bytes());
        return;
      case Action::kRecompute:
        return step.is_idle ? void() : step.operation->Recompute(f);
      case Action::kZeroDiff:
        return ZeroDiff(entry.zeroed);
      case Action::kBackward:
        if (!step.is_idle) return step.operation->Backward(f);
        for (size_t i = 0; i < f.bottoms.size(); ++i)
          Cleared(device_, f.bottom_diffs[i], f.bottoms[i].bytes());
        return;
    }
  });
  if (after && (entry.action == Action::kForward || entry.action == Action::kBackward)) after(step);
}

void Plan::ZeroDiff(const Region& region) const {
  const DType dtype = graph_.values[region.buffer].format.dtype;
  void* first = Address(region, /*diff=*/true);
  const int64_t stride = views_.PixelStride(region), rows = views_.buffers[region.buffer].rows;
  if (stride == 0) return device_.Zero(first, region.size() * SizeOf(dtype));
  VisitReal(dtype, [&]<class T>() {
    const int64_t length = region.size() / rows;
    ForEachRow(device_, rows, length, ZeroRows<T>{length, stride, static_cast<T*>(first)});
  });
}

}  // namespace crema
