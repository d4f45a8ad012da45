#include "compat/nets/exposure.h"

#include <cstring>
#include <numeric>

namespace caffe::detail {
namespace {

using crema::LayerRange;

bool Covers(LayerRange outer, LayerRange inner) {
  return outer.first <= inner.first && inner.last <= outer.last;
}

uint64_t WeightsVersion(const crema::Model& model) {
  uint64_t sum = 0;
  for (const crema::Weight& weight : model.weights) sum += weight.blob->data().version();
  return sum;
}

bool HaveSameData(const crema::Blob& a, const crema::Blob& b) {
  return a.shape() == b.shape() &&
         std::memcmp(a.data().ReadHost(), b.data().ReadHost(), a.data().bytes()) == 0;
}

// Returns a copy of the model that shares its layers, weights and exposed blobs, but not its hidden
// blobs or its caches of packed weights.
crema::Model TwinOf(const crema::Model& model) {
  crema::Model twin = model;
  for (crema::ModelLayer& layer : twin.layers) layer.cache = std::make_shared<crema::WeightCache>();
  for (const crema::Value& value : twin.graph.values) {
    if (!value.exposed) twin.blobs[value.source].reset();
  }
  return twin;
}

}  // namespace

Exposure::Exposure(crema::Net& net, const BlobNames& names,
                   const std::vector<std::shared_ptr<BlobState>>& weights, bool has_gradients)
    : net_(net),
      names_(names),
      weights_(weights),
      has_gradients_(has_gradients),
      statuses_(names.all.size()),
      copies_(net.model().graph.values.size()) {
  for (int name = 0; name < std::ssize(statuses_); ++name)
    names.all[name].state->Hide([this, name](BlobState::Touch touch) { Touch(name, touch); });
  for (const crema::Node& node : model().graph.nodes) {
    if (IsRepeatable(model(), node.layer)) continue;
    ExposeEnds({node.layer, node.layer});
    for (const int top : node.tops) Expose(top);
  }
  for (const crema::Value& value : model().graph.values) {
    if (value.exposed) Expose(value.source);
  }
  // A record lacks the initial state of recurrent layers, so their runs cannot be replayed.
  const auto carries = [](const crema::ModelLayer& layer) { return !layer.carried.empty(); };
  if (model().keeps_all || std::ranges::any_of(model().layers, carries)) ExposeAll();
  ExposeWanted();
}

// Whether the last run computed this name's values without storing them in its blob.
bool Exposure::IsVirtual(int name) const {
  const BlobName& named = names_.all[name];
  return forward_ && !statuses_[name].is_revealed && !IsExposed(named) &&
         forward_->layers.contains(names_.writer[named.shown()]);
}

void Exposure::Touch(int name, BlobState::Touch touch) {
  const std::lock_guard lock(mutex_);
  // A program that asks for a third hidden blob after one run is likely to read them all.
  if (IsVirtual(name) && reveals_++ > 1) RevealAll();
  Reveal({name});
  Status& status = statuses_[name];
  if (std::exchange(status.last_touch, runs_) != runs_) ++status.runs_touched;
  if (touch == BlobState::Touch::kLasting || status.runs_touched > 1 || is_running_) Want(name);
}

void Exposure::Want(int name) {
  Reveal({name});
  statuses_[name].is_wanted = true;
  names_.all[name].state->Show();
}

void Exposure::Expose(int value) {
  const int name = names_.name_of[value];
  if (name < 0) return;
  if (!statuses_[name].is_wanted) Want(name);
  net_.Keep(std::array{value, names_.all[name].shown()});
}

// Exposes every value that crosses an end of the range.
void Exposure::ExposeEnds(LayerRange layers) {
  for (int value = 0; value < std::ssize(names_.writer); ++value) {
    const int writer = names_.writer[value], reader = names_.reader[value];
    const bool enters = writer < layers.first && reader >= layers.first;
    if (enters || (writer <= layers.last && reader > layers.last)) Expose(value);
  }
}

// Exposes the last value of each wanted name. If there is a backward run, the earlier values are
// exposed too, because a name's diff is that of its first value.
void Exposure::ExposeWanted() {
  for (size_t name = 0; name < statuses_.size(); ++name) {
    const std::span<const int> values = names_.all[name].values;
    if (statuses_[name].is_wanted) net_.Keep(model().infers ? values.last(1) : values);
  }
}

void Exposure::RevealAll() {
  std::vector<int> all(statuses_.size());
  std::iota(all.begin(), all.end(), 0);
  Reveal(all);
}

// Recomputes the blobs of these names by replaying the recorded runs. A copy of the model does the
// work, because the net's own plans may be in use.
void Exposure::Reveal(const std::vector<int>& names) {
  std::vector<const BlobName*> missing;
  for (const int name : names) {
    if (IsVirtual(name)) missing.push_back(&names_.all[name]);
  }
  for (const std::optional<RunRecord>* record : {&backward_, &forward_}) {
    const bool is_repeat = record == &forward_ && is_used_up_;
    if (missing.empty() || !*record || is_repeat) continue;
    crema::Model twin = TwinOf(model());
    twin.infers = !(*record)->has_backward;
    std::vector<bool> writes(twin.blobs.size());
    std::vector<crema::Shape> shapes;
    for (const BlobName* name : missing) {
      shapes.push_back(name->state->blob().shape());
      twin.blobs[name->shown()] = model().blobs[name->shown()];
      for (const int value : std::span(name->values).last(twin.infers ? 1 : name->values.size())) {
        twin.Expose(value, net_.context());
        writes[value] = true;
      }
    }
    twin.ExposeEnds((*record)->layers, net_.context());
    crema::PlanSequence plans(twin, net_.context());
    (*record)->Replay(twin, plans, writes);
    for (size_t i = 0; i < missing.size(); ++i) {
      if (!twin.infers) names_.ShowDiff(twin, *missing[i], (*record)->layers);
      missing[i]->state->blob().Reshape(shapes[i]);  // The net may have been reshaped since.
    }
  }
  for (const int name : names) statuses_[name].is_revealed = true;
}

void Exposure::ExposeAll() {
  if (exposes_all_) return;
  RevealAll();
  if (has_gradients_) Replan(/*keeps_all=*/true);
  forward_.reset();
  backward_.reset();
  copies_.clear();
  for (int name = 0; name < std::ssize(statuses_); ++name) Want(name);
  exposes_all_ = true;
}

// Makes plans that allow a backward run, and replays the last forward run with them. The replay
// computes what Backward needs, and the newly exposed values that in-place layers replace.
void Exposure::Replan(bool keeps_all) {
  std::vector<bool> writes(model().blobs.size());
  for (const BlobName& name : names_.all) {
    for (const int value : name.values)
      writes[value] = value != name.shown() && !model().graph.values[value].exposed;
  }
  net_.SetMode(keeps_all, /*infers=*/false);
  ExposeWanted();
  if (forward_) forward_->Replay(net_.mutable_model(), net_.plans(), writes);
}

void Exposure::BeforeForward(LayerRange layers, bool is_a_step) {
  if (forward_ && !Covers(layers, forward_->layers)) ExposeAll();
  ExposeEnds(layers);
  for (int name = 0; name < std::ssize(statuses_); ++name) {
    Status& status = statuses_[name];
    const BlobName& named = names_.all[name];
    if (status.is_wanted || !status.is_revealed) continue;
    if (named.state->is_out()) {
      Want(name);
    } else if (layers.contains(names_.writer[named.shown()])) {
      status.is_revealed = false;
      named.state->blob().data().Forget();
      named.state->blob().diff().Forget();
    }
  }
  forward_.reset();
  if (is_a_step) backward_.reset();
  if (is_a_step && model().infers) Replan(/*keeps_all=*/false);
  ExposeWanted();

  ++runs_;
  reveals_ = 0;
  is_running_ = true;
  is_used_up_ = false;
  is_a_step_ = is_a_step;
  if (exposes_all_) return;
  forward_ = {layers, net_.last_run() + 1};
  for (const std::shared_ptr<BlobState>& weight : weights_)
    forward_->weights.push_back(weight->Freeze());
}

// Copies, for a record, the data or the diffs of the exposed values that a replay would use.
// `only_entering` leaves out the data that the replayed layers only write.
RunRecord::Values Exposure::CopyExposed(bool diffs, bool only_entering) {
  const auto repeats = [&](int layer) {
    return forward_->layers.contains(layer) && IsRepeatable(model(), layer);
  };
  RunRecord::Values values;
  for (const crema::Value& value : model().graph.values) {
    const int id = value.source;
    const bool is_read = repeats(names_.reader[id]), is_made = repeats(names_.writer[id]);
    // A value's diff is an input of the layer that writes the value.
    if (!value.exposed || !(diffs ? is_made : is_read || (is_made && !only_entering))) continue;
    const crema::Blob& blob = *model().blobs[id];
    values[id] = copies_[id].Take(net_.context().device, blob, diffs ? blob.diff() : blob.data());
  }
  return values;
}

void Exposure::AfterForward() {
  is_running_ = false;
  if (!forward_) return;
  forward_->run = net_.last_run();
  forward_->data = CopyExposed(/*diffs=*/false, /*only_entering=*/is_a_step_ || !has_gradients_);
  weights_version_ = WeightsVersion(model());
  if (!is_a_step_) RevealTouchedInRun();
}

// Reveals the blobs that a user's layer touched during a run, too late for that run's plans to
// write them.
void Exposure::RevealTouchedInRun() {
  std::vector<int> late;
  for (int name = 0; name < std::ssize(statuses_); ++name) {
    if (!statuses_[name].is_wanted || IsExposed(names_.all[name])) continue;
    statuses_[name].is_revealed = false;
    late.push_back(name);
  }
  Reveal(late);
}

// After a failed run, the hidden blobs' values are lost. In Caffe they would be partly lost too.
void Exposure::AfterFailure() {
  is_running_ = false;
  forward_.reset();
  backward_.reset();
}

// Whether a backward run over `layers` can use what the last forward run left: the range is the
// same, no backward run has come between, and the program cannot have changed a blob or a weight.
bool Exposure::IsAsRecorded(LayerRange layers) const {
  if (!forward_ || forward_->layers != layers || is_used_up_) return false;
  for (size_t name = 0; name < statuses_.size(); ++name) {
    const BlobName& named = names_.all[name];
    const bool is_inside = layers.contains(names_.writer[named.shown()]);
    if (is_inside && statuses_[name].is_revealed && !IsExposed(named)) return false;
  }
  return weights_version_ == WeightsVersion(model()) &&
         std::ranges::all_of(forward_->data, [&](const auto& entry) {
           return HaveSameData(*model().blobs[entry.first], *entry.second);
         });
}

// Runs forward each layer that has not run under its present plan, to compute what its Backward
// needs. The run reads the blobs as they stand, and changes none of them.
void Exposure::Rehearse(LayerRange layers) {
  const std::vector<bool> writes(model().blobs.size());
  for (const crema::Node& node : model().graph.nodes) {
    if (!layers.contains(node.layer) || !node.backward() || net_.plans().HasRun(node.layer))
      continue;
    const LayerRange alone{node.layer, node.layer};
    if (!IsRepeatable(model(), node.layer)) {
      net_.plans().Ready(alone);
      continue;
    }
    RunRecord{alone, net_.last_run()}.Replay(net_.mutable_model(), net_.plans(), writes);
    model().layers[node.layer].WithErrorContext([&] {
      crema::Require(net_.plans().HasRun(node.layer),
                     "a blob of its was reshaped, so Backward needs a Forward before it");
    });
  }
}

void Exposure::BeforeBackward(LayerRange layers) {
  if (!exposes_all_ && !IsAsRecorded(layers)) ExposeAll();
  if (exposes_all_) return Rehearse(layers);
  const auto has_run = [&](const crema::Node& node) {
    return !layers.contains(node.layer) || !IsRepeatable(model(), node.layer) ||
           net_.plans().HasRun(node.layer);
  };
  if (model().infers || !std::ranges::all_of(model().graph.nodes, has_run))
    Replan(/*keeps_all=*/false);
  for (const crema::Node& node : model().graph.nodes) {
    if (layers.contains(node.layer) && node.backward() && !IsRepeatable(model(), node.layer))
      net_.plans().Ready({node.layer, node.layer});
  }
}

void Exposure::AfterBackward() {
  if (!forward_) return;
  is_used_up_ = true;
  backward_ = forward_;
  backward_->has_backward = true;
  backward_->diffs = CopyExposed(/*diffs=*/true, /*only_entering=*/false);
  RevealTouchedInRun();
}

}  // namespace caffe::detail
