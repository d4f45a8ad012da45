#include "runtime/plan_sequence.h"

#include <glog/logging.h>

#include <algorithm>

#include "backend/launch.h"
#include "graph/fillers/filler_kernel.h"
#include "runtime/plan_kernel.h"

namespace crema {
namespace {

// Splits the layers at every point that no hidden (unexposed) value crosses.
std::vector<LayerRange> FindSections(const Graph& graph) {
  std::vector<LayerRange> sections;
  int first = 0, reach = 0;  // The last layer that reads a hidden value of this section.
  for (const Node& node : graph.nodes) {
    for (const int top : node.tops) {
      if (!graph.values[top].exposed) reach = std::max(reach, graph.values[top].last_reader);
    }
    if (reach <= node.layer) sections.push_back({std::exchange(first, node.layer + 1), node.layer});
  }
  return sections;
}

// Returns the exposed values that the layers read or write, in order.
std::vector<int> FindEdge(const Graph& graph, LayerRange layers) {
  std::vector<int> edge;
  for (int layer = layers.first; layer <= layers.last; ++layer) {
    for (const Operand& bottom : graph.nodes[layer].bottoms) edge.push_back(bottom.id);
    edge.insert(edge.end(), graph.nodes[layer].tops.begin(), graph.nodes[layer].tops.end());
  }
  std::erase_if(edge, [&](int id) { return !graph.values[id].exposed; });
  std::ranges::sort(edge);
  edge.erase(std::unique(edge.begin(), edge.end()), edge.end());
  return edge;
}

// Calls visit(blob, value, node) for each loss that those layers make.
template <class Visit>
void ForEachLoss(const Model& model, LayerRange layers, Visit visit) {
  for (int layer = layers.first; layer < std::ssize(model.layers) && layer <= layers.last;
       ++layer) {
    const Node& node = model.graph.nodes[layer];
    for (const int top : node.tops) {
      const Value& value = model.graph.values[top];
      if (value.loss_weight != 0) visit(*model.blobs[top], value, node);
    }
  }
}

}  // namespace

PlanSequence::PlanSequence(Model& model, const Context& context)
    : model_(model),
      shared_{context, Buffer(*context.device, sizeof(RunState))},
      device_(*context.device) {
  device_.Zero(shared_.state.data(), shared_.state.bytes());
  Replan(/*from_scratch=*/true);
}

void PlanSequence::Ready(LayerRange layers) {
  for (Section& section : SectionsOf(layers)) Ready(section);
}

void PlanSequence::PlanAll() {
  for (Section& section : sections_) {
    NoteShapes(section);
    Ready(section);
  }
}

void PlanSequence::Replan(bool from_scratch) {
  ++bindings_;
  const std::vector<Node>& nodes = model_.graph.nodes;
  for (const Node& node : nodes) {
    if (node.traits.chooses_shapes) model_.ExposeEnds({node.layer, node.layer}, shared_.context);
  }
  std::vector<Section> old = std::exchange(sections_, {});
  const std::vector<int> old_section_of = std::exchange(section_of_, {});
  bool follows_chooser = false;
  for (const LayerRange layers : FindSections(model_.graph)) {
    Section section{layers, FindEdge(model_.graph, layers)};
    Section* same = from_scratch ? nullptr : &old[old_section_of[layers.first]];
    if (same && same->layers == layers && same->edge == section.edge) section = std::move(*same);
    section.chooses_shapes = nodes[layers.first].traits.chooses_shapes;
    section.may_be_empty = follows_chooser;
    follows_chooser |= section.chooses_shapes;
    section_of_.resize(layers.last + 1, static_cast<int>(sections_.size()));
    sections_.push_back(std::move(section));
  }
  const auto runs_on_host = [](const Node& node) { return node.traits.runs_on_host; };
  is_recordable_ =
      !shared_.context.group && !follows_chooser && std::ranges::none_of(nodes, runs_on_host);
}

std::span<PlanSequence::Section> PlanSequence::SectionsOf(LayerRange layers) {
  const int last = std::min(layers.last, static_cast<int>(section_of_.size()) - 1);
  return {sections_.begin() + section_of_[layers.first], sections_.begin() + section_of_[last] + 1};
}

bool PlanSequence::AreSectionEnds(LayerRange layers) {
  const std::span<Section> sections = SectionsOf(layers);
  return sections.front().layers.first == layers.first &&
         sections.back().layers.last <= layers.last;
}

bool PlanSequence::HasShapes(const Section& section) const {
  const auto shape_of = [&](int id) -> const Shape& { return model_.blobs[id]->shape(); };
  return std::ranges::equal(section.edge, section.shapes, {}, shape_of);
}

void PlanSequence::NoteShapes(Section& section) const {
  section.shapes.clear();
  for (const int id : section.edge) section.shapes.push_back(model_.blobs[id]->shape());
}

void PlanSequence::Follow(Section& section, bool about_to_run) {
  if (HasShapes(section)) return;
  section.is_bound = section.has_run = false;
  section.shapes.clear();  // They stay empty if Reshape throws, so the next call tries again.
  model_.Reshape(section.layers, section.may_be_empty, about_to_run);
  NoteShapes(section);
}

void PlanSequence::FollowShapes() {
  for (Section& section : sections_) Follow(section, /*about_to_run=*/false);
}

void PlanSequence::Ready(Section& section) {
  Follow(section, /*about_to_run=*/true);
  if (section.is_bound) return;
  ++bindings_;
  std::unique_ptr<Plan> plan = std::move(section.plan);  // If Bind throws, the plan is dropped.
  if (plan && plan->CanBind()) {
    plan->Bind();
  } else {
    plan.reset();
    plan = std::make_unique<Plan>(model_, section.layers, shared_);
  }
  section.plan = std::move(plan);
  section.is_bound = true;
}

void PlanSequence::Stage(Section& section) {
  Ready(section);
  if (section.plan->Stage(run_)) ++bindings_;
  section.is_staged = section.has_run = true;
}

// Sections after a layer that chooses shapes are staged by Forward, once that layer has run.
void PlanSequence::Stage(uint64_t run, LayerRange layers) {
  run_ = run;
  ForEach(device_, 1, BeginRun{shared_.state.as<RunState>(), run});
  bool has_shapes = true;
  for (Section& section : SectionsOf(layers)) {
    section.is_staged = false;
    if (has_shapes) Stage(section);
    has_shapes &= !section.chooses_shapes;
  }
}

void PlanSequence::TakeChosenShapes(Section& section) {
  const std::vector<Shape> shapes = section.plan->ChooseShapes();
  const std::vector<int>& tops = model_.graph.nodes[section.layers.first].tops;
  for (size_t i = 0; i < tops.size(); ++i) {
    model_.graph.values[tops[i]].shape = shapes[i];
    model_.blobs[tops[i]]->Reshape(shapes[i]);
  }
  if (HasShapes(section)) return;
  NoteShapes(section);
  section.plan->FollowChosenShapes();
}

void PlanSequence::Forward(LayerRange layers, const Plan::AfterStep& after) {
  for (Section& section : SectionsOf(layers)) {
    if (!section.is_staged) Stage(section);
    if (section.chooses_shapes) TakeChosenShapes(section);
    section.plan->Forward(after);
  }
}

void PlanSequence::AddLoss(double* total, LayerRange layers) {
  ForEachLoss(model_, layers, [&](Blob& blob, const Value& value, const Node&) {
    VisitReal(blob.dtype(), [&]<class T>() {
      const auto* losses = static_cast<const T*>(blob.data().ReadDevice());
      const void* weights = model_.HasWeightInDiff(value) ? blob.diff().ReadDevice() : nullptr;
      ForEachRow(device_, 1, blob.count(),
                 AddWeightedSum<T>{losses, blob.count(), value.loss_weight, total,
                                   static_cast<const T*>(weights)});
    });
  });
}

void PlanSequence::StageBackward(LayerRange layers, bool weights_too) {
  for (Section& section : SectionsOf(layers)) {
    if (!section.is_bound) continue;
    if (weights_too) section.plan->StageWeights();
    section.plan->StageBackward();
  }
}

void PlanSequence::Backward(const float* loss_scale, LayerRange layers,
                            const Plan::AfterStep& after) {
  // Backpropagation starts with each loss's diff set to its loss weight.
  ForEachLoss(model_, {}, [&](Blob& blob, const Value& value, const Node& node) {
    if (model_.HasWeightInDiff(value)) return;
    if (!node.backward() && value.last_gradient_reader < 0) return;
    VisitReal(blob.dtype(), [&]<class T>() {
      ForEach(device_, blob.count(),
              FillConstant<T>{value.loss_weight, loss_scale,
                              static_cast<T*>(blob.diff().WriteDevice())});
    });
  });
  const std::span<Section> sections = SectionsOf(layers);
  for (auto section = sections.rbegin(); section != sections.rend(); ++section) {
    if (!section->is_bound) continue;
    // A section that was staged in the middle of the forward run may have missed StageBackward.
    if (section->may_be_empty || section->chooses_shapes) section->plan->StageBackward();
    section->plan->Backward(after);
  }
}

bool PlanSequence::HasRun(int layer) const {
  const Section& section = sections_[section_of_[layer]];
  return section.has_run && HasShapes(section);
}

void PlanSequence::CheckFaults() {
  RunState state;
  device_.Download(&state, shared_.state.data(), sizeof state);
  if (const Fault& cut = state.fraction; cut.reporter != 0 && !std::exchange(has_warned_, true)) {
    const ModelLayer& layer = model_.layers[cut.reporter - 1];
    LOG(WARNING) << layer.origin.Where() << ": " << LayerSubject(layer.name)
                 << "the label or index " << cut.value << " is not a whole number, and is cut to "
                 << static_cast<int64_t>(cut.value) << " as in Caffe; others may be too";
  }
  const Fault& fault = state.fault;
  if (fault.reporter == 0) return;
  device_.Zero(&shared_.state.as<RunState>()->fault, sizeof fault);
  const int layer = fault.reporter - 1;
  Section& section = sections_[section_of_[layer]];
  Ready(section);
  const auto step = std::ranges::find_if(section.plan->steps(), [&](const Plan::Step& each) {
    return each.node.layer == layer && !each.node.is_conversion;
  });
  const ModelLayer& declared = model_.layers[layer];
  declared.WithErrorContext([&] { Fail(declared.layer->Explain(step->frame, fault)); });
}

size_t PlanSequence::value_bytes() const {
  size_t own = 0, shared = 0;
  for (const Section& section : sections_) {
    if (!section.plan) continue;
    const size_t bytes = section.plan->arena_bytes();
    section.plan->shares_arena() ? void(shared = std::max(shared, bytes)) : void(own += bytes);
  }
  return own + shared + model_.exposed_bytes(RealOf(shared_.context.dtype));
}

std::vector<const Plan::Step*> PlanSequence::steps() const {
  std::vector<const Plan::Step*> steps;
  for (const Section& section : sections_) {
    if (!section.plan) continue;
    for (const Schedule::Entry& entry : section.plan->schedule().forward)
      steps.push_back(&section.plan->steps()[entry.node]);
  }
  return steps;
}

}  // namespace crema
