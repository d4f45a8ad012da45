#include "caffe/net.hpp"

#include <boost/make_shared.hpp>

#include "compat/layers/cpp_layer.h"
#include "compat/messages.h"
#include "compat/mode.h"
#include "compat/nets/named_net.h"
#include "runtime/reports/debug_info.h"
#include "runtime/weights/weights_file.h"
#include "runtime/weights/weights_hdf5.h"

namespace caffe {
namespace {

using detail::NamedNet;

crema::LayerRange RangeOf(int first, int last, size_t layers) {
  crema::Require(first >= 0 && last < static_cast<int>(layers) && first <= last, "the layers from ",
                 first, " to ", last, " are not a part of a net that has ", layers);
  return {first, last + 1 == static_cast<int>(layers) ? INT_MAX : last};
}

}  // namespace

template <typename Dtype>
Net<Dtype>::Net(const NetParameter& param)
    : Net(std::make_shared<NamedNet>(
          crema::NetDefinition::From(detail::Converted<crema::proto::NetParameter>(param),
                                     {"NetParameter"}),
          detail::NewContext(detail::kTypeOf<Dtype>))) {}

template <typename Dtype>
Net<Dtype>::Net(const string& param_file, Phase phase, int level, const vector<string>* stages)
    : Net(std::make_shared<NamedNet>(detail::InState(crema::NetDefinition::Read(param_file), phase,
                                                     level, stages ? *stages : vector<string>()),
                                     detail::NewContext(detail::kTypeOf<Dtype>))) {}

template <typename Dtype>
Net<Dtype>::Net(std::shared_ptr<NamedNet> net) : net_(std::move(net)) {
  const crema::Model& model = net_->model();
  for (const detail::BlobName& name : net_->names()) {
    blob_names_.push_back(name.text);
    // The pointer shares ownership of the net, because a hidden blob needs the net to compute its
    // values.
    blobs_.push_back(boost::make_shared<Blob<Dtype>>(
        std::shared_ptr<detail::BlobState>(net_, name.state.get())));
    blob_loss_weights_.push_back(model.graph.values[name.values.back()].loss_weight);
  }
  AddLayers();
  for (const string& name : model.input_names())
    input_indices_.push_back(IndexOf(name, blob_names_));
  for (const crema::Net::Output& output : net_->net()->outputs())
    output_indices_.push_back(IndexOf(output.name, blob_names_));
  for (const int index : input_indices_) input_blobs_.push_back(blobs_[index].get());
  for (const int index : output_indices_) output_blobs_.push_back(blobs_[index].get());
  NoteDeclarations();
}

template <typename Dtype>
void Net<Dtype>::AddLayers() {
  const crema::Model& model = net_->model();
  vector<shared_ptr<Blob<Dtype>>> weights;
  for (size_t id = 0; id < model.weights.size(); ++id) {
    learnable_params_.push_back(
        weights.emplace_back(boost::make_shared<Blob<Dtype>>(net_->weights()[id])).get());
    params_lr_.push_back(model.weights[id].lr_mult);
    params_weight_decay_.push_back(model.weights[id].decay_mult);
  }
  for (const crema::Node& node : model.graph.nodes) {
    layer_names_.push_back(node.name);
    layers_.push_back(detail::StockLayerOf<Dtype>(*model.layers[node.layer].layer));
    const bool is_users = layers_.back() != nullptr;
    if (!is_users) {
      auto settings = detail::Converted<LayerParameter>(*model.layers[node.layer].settings);
      if (!settings.has_phase()) settings.set_phase(phase());
      layers_.back().reset(
          new detail::BuiltInLayer<Dtype, Layer<Dtype>>(settings, settings.type()));
    }
    for (const crema::Operand& weight : node.weights) {
      params_.push_back(weights[weight.id]);
      if (!is_users) layers_.back()->blobs().push_back(params_.back());
    }

    const auto link = [&](int value, vector<vector<int>>& ids, vector<Blobs>& blobs) {
      const int name = net_->NameOf(value);
      if (name < 0) return;
      ids[node.layer].push_back(name);
      blobs[node.layer].push_back(blobs_[name].get());
    };
    for (auto* ids : {&bottom_ids_, &top_ids_}) ids->emplace_back();
    for (auto* blobs : {&bottom_vecs_, &top_vecs_}) blobs->emplace_back();
    for (const crema::Operand& bottom : node.bottoms) link(bottom.id, bottom_ids_, bottom_vecs_);
    for (const int top : node.tops) link(top, top_ids_, top_vecs_);
  }
}

template <typename Dtype>
void Net<Dtype>::Enter(int start, int end, bool is_a_step) {
  const crema::LayerRange layers = RangeOf(start, end, layers_.size());
  const crema::Model& model = net_->model();
  for (const crema::Node& node : model.graph.nodes) {
    const auto is_own = [&](const shared_ptr<Blob<Dtype>>& blob, const crema::Operand& weight) {
      return blob && blob->state() == learnable_params_[weight.id]->state();
    };
    if (!std::ranges::equal(layers_[node.layer]->blobs(), node.weights, is_own)) {
      crema::Fail(crema::LayerSubject(node.name),
                  "its blobs were replaced; write to them with CopyFrom or ShareData instead");
    }
  }
  net_->BeforeForward(layers, is_a_step);
}

template <typename Dtype>
void Net<Dtype>::Leave() {
  for (const shared_ptr<Blob<Dtype>>& blob : blobs_) blob->Follow(blob->state());
}

template <typename Dtype>
bool Net<Dtype>::Watch(const vector<Callback*>& callbacks) {
  return std::ranges::any_of(callbacks, &Callback::watches_layers);
}

template <typename Dtype>
void Net<Dtype>::Call(const vector<Callback*>& callbacks, int layer) {
  // NOLINTNEXTLINE(modernize-loop-convert): a callback may add another.
  for (size_t i = 0; i < callbacks.size(); ++i) callbacks[i]->run(layer);
}

template <typename Dtype>
Dtype Net<Dtype>::ForwardFromTo(int start, int end) {
  const crema::LayerRange layers = RangeOf(start, end, layers_.size());
  const auto lock = net_->Lock();
  if (watches_layers()) net_->ExposeAll();
  Dtype loss = 0;
  if (Watch(before_forward_) || Watch(after_forward_)) {
    for (int layer = start; layer <= end; ++layer) {
      Call(before_forward_, layer);
      loss += ForwardAtOnce(layer, layer);
      Call(after_forward_, layer);
    }
  } else {
    loss = ForwardAtOnce(start, end);
  }
  if (debug_info_) crema::LogForwardMagnitudes(net_->model(), layers);
  return loss;
}

template <typename Dtype>
Dtype Net<Dtype>::ForwardAtOnce(int start, int end) {
  const crema::LayerRange layers = RangeOf(start, end, layers_.size());
  Enter(start, end);
  double loss = 0;
  try {
    loss = net_->net()->Forward(layers);
  } catch (...) {
    net_->AfterFailure();
    Leave();  // Some of the shapes may have changed.
    throw;
  }
  net_->AfterForward(layers);
  Leave();
  return static_cast<Dtype>(loss);
}

template <typename Dtype>
auto Net<Dtype>::Forward(Dtype* loss) -> const Blobs& {
  const Dtype total = ForwardFrom(0);
  if (loss) *loss = total;
  return output_blobs_;
}

template <typename Dtype>
auto Net<Dtype>::Forward(const Blobs& inputs, Dtype* loss) -> const Blobs& {
  crema::Require(inputs.size() <= input_blobs_.size(), "the net has ", input_blobs_.size(),
                 " inputs, not ", inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] != input_blobs_[i]) input_blobs_[i]->CopyFrom(*inputs[i]);
  }
  return Forward(loss);
}

template <typename Dtype>
void Net<Dtype>::BackwardFromTo(int start, int end) {
  const crema::LayerRange layers = RangeOf(end, start, layers_.size());
  const auto lock = net_->Lock();
  if (debug_info_) net_->ExposeAll();
  if (Watch(before_backward_) || Watch(after_backward_)) {
    for (int layer = start; layer >= end; --layer) {
      Call(before_backward_, layer);
      net_->Backward(RangeOf(layer, layer, layers_.size()));
      Call(after_backward_, layer);
    }
  } else {
    net_->Backward(layers);
  }
  if (debug_info_) crema::LogBackwardMagnitudes(net_->model(), layers);
}

template <typename Dtype>
Dtype Net<Dtype>::ForwardBackward() {
  const Dtype loss = ForwardFrom(0);
  Backward();
  return loss;
}

template <typename Dtype>
void Net<Dtype>::Reshape() {
  try {
    net_->Reshape();
  } catch (...) {
    Leave();
    throw;
  }
  Leave();
}

template <typename Dtype>
void Net<Dtype>::ClearParamDiffs() {
  for (Blob<Dtype>* blob : learnable_params_)
    std::fill_n(blob->mutable_cpu_diff(), blob->count(), 0);
}

template <typename Dtype>
void Net<Dtype>::Update() {
  for (Blob<Dtype>* blob : learnable_params_) blob->Update();
}

template <typename Dtype>
void Net<Dtype>::CopyTrainedLayersFrom(const string& file) {
  net_->Load(crema::StoredWeights::Read(file));
}

template <typename Dtype>
void Net<Dtype>::CopyTrainedLayersFrom(const NetParameter& param) {
  net_->Load(crema::StoredWeights::Parse(param.SerializePartialAsString(), "NetParameter"));
}

template <typename Dtype>
void Net<Dtype>::ShareTrainedLayersWith(const Net* other) {
  net_->ShareWeightsWith(*other->net_);
  for (size_t id = 0; id < learnable_params_.size(); ++id)
    learnable_params_[id]->Follow(net_->weights()[id]);
}

template <typename Dtype>
void Net<Dtype>::ToProto(NetParameter* param, bool write_diff) const {
  *param = detail::Converted<NetParameter>(crema::StoreWeights(net_->model(), write_diff));
}

template <typename Dtype>
void Net<Dtype>::ToHDF5(const string& file, bool write_diff) const {
  crema::SaveHdf5Weights(net_->model(), file, write_diff);
}

template <typename Dtype>
const string& Net<Dtype>::name() const {
  return net_->model().name;
}

template <typename Dtype>
Phase Net<Dtype>::phase() const {
  return static_cast<Phase>(net_->definition().message.state().phase());
}

template <typename Dtype>
shared_ptr<Layer<Dtype>> Net<Dtype>::layer_by_name(const string& name) const {
  LOG_IF(WARNING, !has_layer(name)) << "the net has no layer " << crema::Quoted(name);
  return has_layer(name) ? layers_[IndexOf(name, layer_names_)] : nullptr;
}

template <typename Dtype>
shared_ptr<Blob<Dtype>> Net<Dtype>::blob_by_name(const string& name) const {
  const int index = IndexOf(name, blob_names_);
  LOG_IF(WARNING, index < 0) << "the net has no blob " << crema::Quoted(name);
  return index < 0 ? nullptr : blobs_[index];
}

template class Net<float>;
template class Net<double>;

}  // namespace caffe
