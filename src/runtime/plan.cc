#include "runtime/plan.h"

#include <algorithm>

#include "backend/launch.h"
#include "graph/filler_kernel.h"
#include "runtime/plan_kernel.h"

namespace crema {

namespace {

// A value this small is likely to be in the CPU's caches still when its memory is next used.
constexpr size_t kCachedBytes = 8 << 20;

// Concat has work to do even when some of its bottoms are empty.
bool IsIdle(const Node& node, const Frame& frame) {
  const auto is_empty = [](const Tensor& tensor) { return tensor.count() == 0; };
  return std::ranges::any_of(frame.bottoms, is_empty) &&
         (node.traits.is_loss || std::ranges::all_of(frame.bottoms, is_empty) ||
          std::ranges::all_of(frame.tops, is_empty));
}

}  // namespace

Plan::Plan(Model& model, const Context& context)
    : model_(model),
      context_(context),
      device_(*context.device),
      graph_(model.graph),
      state_(device_, sizeof(PassState)) {
  if (device_.tuned()) FuseChains(graph_);
  ChooseFormats(graph_, context.dtype, device_.tuned());
  ChooseLateFinishers(graph_, device_.tuned() && !device_.is_host());
  if (device_.tuned() && device_.is_host()) ChooseRepeats(graph_);
  device_.Zero(state_.data(), state_.bytes());

  has_diff_.resize(graph_.values.size());
  for (const Node& node : graph_.nodes) {
    Frame frame{
        .device = device_, .backward = node.backward(), .finishes_late = node.traits.finishes_late};
    frame.pass = {state_.as<PassState>(), Random(context.seed).Fork(node.layer),
                  static_cast<int>(steps_.size()) + 1};
    steps_.push_back({node, std::move(frame)});
    for (const int top : node.tops) has_diff_[top] = node.backward();
    for (const Operand& bottom : node.bottoms) {
      if (bottom.gradient) has_diff_[bottom.id] = true;
    }
  }
  for (int id = 0; id < std::ssize(graph_.values); ++id) {
    if (graph_.values[id].exposed) exposed_.push_back(id);
  }
  Bind();
}

// Builds no text unless `body` throws, which ModelLayer::Blame alone would.
template <class Body>
void Plan::Blame(const Node& node, Body&& body) const {
  try {
    body();
  } catch (const Error&) {
    model_.layers[node.layer].Blame([] { throw; });
  }
}

void Plan::TakeShapes() {
  for (Value& value : graph_.values) value.shape = model_.graph.values[value.source].shape;
}

void Plan::Bind() {
  rows_.clear();
  TakeShapes();
  layout_ = LayOutMemory(graph_, device_.tuned(), device_.is_host() ? kCachedBytes : 0);
  AllocateArena();
  Connect();
  for (Step& step : steps_) Prepare(step);
}

void Plan::Prepare(Step& step) {
  Blame(step.node, [&] { step.node.operation->Prepare(step.frame); });
  step.prepared_for = step.frame.bottom_shapes();
}

// The values only shrink from what Bind saw, so they stay where they are.
void Plan::ChooseRows(size_t index) {
  const Step& chooser = steps_[index];
  int64_t rows = 0;
  if (!chooser.is_idle)
    Blame(chooser.node, [&] { rows = chooser.node.operation->ChooseRows(chooser.frame); });
  const int layer = chooser.node.layer;
  if (rows_.contains(layer) && rows_[layer] == rows) return;
  rows_.erase(rows_.lower_bound(layer), rows_.end());
  std::map<int, int64_t> chosen = rows_;
  chosen[layer] = rows;
  model_.Reshape(chosen);
  TakeShapes();
  Connect();
  for (size_t later = index + 1; later < steps_.size(); ++later) {
    Step& step = steps_[later];
    if (!step.is_idle && step.frame.bottom_shapes() != step.prepared_for) Prepare(step);
    if (step.node.traits.chooses_rows) break;
  }
  rows_ = std::move(chosen);
}

bool Plan::is_recordable() const {
  return std::ranges::none_of(graph_.nodes, [](const Node& node) {
    return node.traits.chooses_rows || node.traits.writes_files;
  });
}

// The arena serves every layer, so running out of memory is blamed on the one with the largest top.
void Plan::AllocateArena() {
  const auto largest_top = [&](const Node& node) {
    int64_t count = 0;
    for (const int top : node.tops) count = std::max(count, graph_.values[top].shape.count());
    return count;
  };
  Blame(*std::ranges::max_element(graph_.nodes, {}, largest_top),
        [&] { arena_.Reserve(device_, layout_.bytes); });
}

size_t Plan::value_bytes() const {
  size_t bytes = layout_.bytes;
  for (const int id : exposed_) bytes += View(id, nullptr).bytes() * (has_diff_[id] ? 2 : 1);
  return bytes;
}

void* Plan::Diff(int value) const {
  if (!graph_.values[value].exposed) return arena_.as<std::byte>() + layout_.diff[value];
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
      Blame(node, [&] {
        data_[top] = value.exposed ? model_.blobs[top]->data().WriteDevice()
                                   : arena_.as<std::byte>() + layout_.data[top];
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
      Blame(node, [&] {
        frame.weights.push_back(
            {const_cast<void*>(blob.data().ReadDevice()), blob.shape(), blob.dtype()});
        frame.weight_diffs.push_back(node.weights[i].gradient ? blob.diff().WriteDevice()
                                                              : nullptr);
      });
    }
  }
}

void Plan::Stage(uint64_t pass, LayerRange layers) {
  ForEach(device_, 1, BeginPass{state_.as<PassState>(), pass});
  bool moved = false;  // A blob that grew and shrank again has a new address.
  for (const int id : exposed_) moved |= model_.blobs[id]->data().WriteDevice() != data_[id];
  if (moved) Connect();
  for (Step& step : steps_) {
    if (!layers.contains(step.node.layer)) continue;
    step.frame.weights_version = 0;
    for (const Operand& operand : step.node.weights) {
      const Weight& weight = model_.weights[operand.id];
      Storage& data = weight.blob->data();
      if (step.node.traits.updates_weights && !weight.learned) data.WriteDevice();
      data.ReadDevice();
      step.frame.weights_version += data.version();
    }
    Blame(step.node, [&] { step.node.operation->Stage(step.frame, pass); });
  }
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
  if (step.node.traits.chooses_rows) ChooseRows(index);
  if (step.is_idle) {
    for (const Tensor& top : step.frame.tops) Cleared(device_, top, top.bytes());
    return;
  }
  Blame(step.node, [&] { step.node.operation->Forward(step.frame); });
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
  if (step.node.repeats) {
    const Step& earlier = steps_[*step.node.repeats];
    earlier.node.operation->Repeat(earlier.frame);
  }
  Blame(step.node, [&] { step.node.operation->Backward(step.frame); });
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

void Plan::Backward(const float* loss_scale) {
  SeedLosses(loss_scale);
  for (size_t index = steps_.size(); index-- > 0;) BackwardStep(index);
  device_.Rejoin();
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
  Fault fault;
  Fault* reported = &state_.as<PassState>()->fault;
  device_.Download(&fault, reported, sizeof fault);
  if (fault.reporter == 0) return;
  device_.Zero(reported, sizeof fault);
  const Step& step = steps_[fault.reporter - 1];
  Blame(step.node, [&] { Fail(step.node.operation->Explain(step.frame, fault)); });
}

}  // namespace crema
