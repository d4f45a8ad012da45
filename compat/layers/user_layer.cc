#include "compat/layers/user_layer.h"

#include <boost/make_shared.hpp>

#include "compat/mode.h"
#include "proto/layer.pb.h"

namespace caffe::detail {
namespace {

using crema::Frame;
using crema::Shape;
using crema::Tensor;

void RequireUnreshaped(BlobState& own, const Tensor& nets) {
  crema::Require(own.blob().count() == nets.count(), "a blob of shape ", nets.shape,
                 " was reshaped by the layer");
}

// Whether the device can copy directly between the layer's blob and the net's tensor.
bool AreAlike(crema::Device& device, BlobState& own, const Tensor& nets) {
  return own.blob().dtype() == nets.dtype && own.device().is_host() == device.is_host();
}

template <typename Dtype>
void Fetch(crema::Device& device, const Tensor& from, const Blob<Dtype>& to, bool is_diff) {
  BlobState& own = *to.state();
  RequireUnreshaped(own, from);
  if (from.count() == 0) return;
  if (AreAlike(device, own, from))
    return crema::Copy(device, from, {own.TouchedStorage(is_diff).WriteDevice()});
  crema::VisitReal(from.dtype, [&]<class T>() {
    vector<T> values(from.count());
    device.Download(values.data(), from.data, from.bytes());
    std::ranges::copy(values, static_cast<Dtype*>(own.WriteHost(is_diff)));
  });
}

// Makes the layer's blob stand for one of the net's, which takes over the layer's memory.
template <typename Dtype>
void HandOver(Blob<Dtype>& own, const std::shared_ptr<BlobState>& nets) {
  if (own.count() > 0) nets->ShareData(*own.state());
  own.Follow(nets);
}

}  // namespace

template <typename Dtype>
UserLayer<Dtype>::UserLayer(const crema::LayerConfig& config, std::shared_ptr<crema::Device> device)
    : device_(std::move(device)) {
  map<string, shared_ptr<Blob<Dtype>>> named;  // In place, a top is its bottom's blob.
  for (const string& name : config.message().bottom()) bottoms_.push_back(named[name] = NewBlob());
  for (const string& name : config.message().top())
    tops_.push_back(named.contains(name) ? named[name] : NewBlob());
}

template <typename Dtype>
shared_ptr<Blob<Dtype>> UserLayer<Dtype>::NewBlob() const {
  return boost::make_shared<Blob<Dtype>>(BlobState::Alone(device_, kTypeOf<Dtype>));
}

template <typename Dtype>
void UserLayer<Dtype>::Attach(const States& bottoms, const States& tops, const States& weights,
                              std::function<void()> after_forward) const {
  const auto has_own_type = [](const auto& state) {
    return state->blob().dtype() == kTypeOf<Dtype>;
  };
  if (!std::ranges::all_of(bottoms, has_own_type) || !std::ranges::all_of(tops, has_own_type))
    return;
  for (size_t i = 0; i < bottoms_.size(); ++i) {
    if (!IsInPlace(i)) bottoms_[i]->Follow(bottoms[i]);
  }
  for (size_t i = 0; i < tops_.size(); ++i) HandOver(*tops_[i], tops[i]);
  for (size_t i = 0; i < weights_.size(); ++i) {
    // The net's values win, because the weight may be shared with an earlier layer. The memory of
    // the layer's data and diff is kept, because the layer's inner blobs may share it.
    BlobState& own = *weights_[i]->state();
    std::ranges::copy(weights[i]->blob().GetData(), weights_[i]->mutable_cpu_data());
    if (weights[i]->IsBeside(own)) weights[i]->ShareDiff(own);
    HandOver(*weights_[i], weights[i]);
  }
  after_forward_ = std::move(after_forward);
}

template <typename Dtype>
void UserLayer<Dtype>::UseWeights(const States& weights) const {
  for (size_t i = 0; i < weights_.size() && is_attached(); ++i) weights_[i]->Follow(weights[i]);
}

// Reshapes the layer only if the bottoms' shapes have changed, because a layer may keep results
// from its Reshape for its Backward.
template <typename Dtype>
crema::Signature UserLayer<Dtype>::Infer(std::span<const Shape> bottoms) const {
  if (!shaped_for_ || !std::ranges::equal(*shaped_for_, bottoms)) {
    ShapeBottoms(bottoms);
    if (!shaped_for_) SetUp();
    Call([&] { CallReshape(); });
    shaped_for_.emplace(bottoms.begin(), bottoms.end());
  }
  return {TopShapes(), weight_specs_};
}

template <typename Dtype>
crema::Traits UserLayer<Dtype>::traits(std::span<const Shape>) const {
  return {.backward_bottoms = crema::Reads::kNone,
          .backward_tops = crema::Reads::kNone,
          .runs_on_host = true,
          .chooses_shapes = true,
          .may_grow = true};
}

template <typename Dtype>
vector<Shape> UserLayer<Dtype>::ChooseShapes(const Frame& f) const {
  ShapeBottoms(shaped_for_.emplace(Frame::ShapesOf(f.bottoms)));
  for (size_t i = 0; i < bottoms_.size(); ++i) {
    if (IsCopy(i)) Fetch(f.device, f.bottoms[i], *bottoms_[i], /*is_diff=*/false);
  }
  CallWithWeights(f, [&] { CallForward(); });
  if (is_attached()) after_forward_();
  return TopShapes();
}

template <typename Dtype>
void UserLayer<Dtype>::Forward(const Frame& f) const {
  for (size_t i = 0; i < tops_.size() && !is_attached(); ++i)
    Send(f.device, *tops_[i], /*is_diff=*/false, f.tops[i], f.tops[i]);
}

template <typename Dtype>
void UserLayer<Dtype>::Backward(const Frame& f) const {
  for (size_t i = 0; i < tops_.size() && !is_attached(); ++i)
    Fetch(f.device, f.top_diffs[i], *tops_[i], /*is_diff=*/true);
  vector<bool> propagate_down;
  for (const crema::Destination& diff : f.bottom_diffs) propagate_down.push_back(bool(diff));
  CallWithWeights(f, [&] {
    CallBackward(propagate_down, {f.weight_diffs.begin(), f.weight_diffs.end()});
  });
  for (size_t i = 0; i < bottoms_.size(); ++i) {
    if (IsCopy(i)) Send(f.device, *bottoms_[i], /*is_diff=*/true, f.bottoms[i], f.bottom_diffs[i]);
  }
}

// Runs `call` with the layer's weights and their diffs copied from the net, and copies them back.
// The diffs are included because a layer may add to them or assign them, in Forward or Backward.
template <typename Dtype>
void UserLayer<Dtype>::CallWithWeights(const Frame& f, const std::function<void()>& call) const {
  if (is_attached()) return Call(call);
  ExchangeWeights(f);
  for (size_t i = 0; i < weights_.size(); ++i) {
    if (!f.weight_diffs[i]) continue;
    Fetch(f.device, {f.weight_diffs[i], f.weights[i].shape, f.weights[i].dtype}, *weights_[i],
          /*is_diff=*/true);
  }
  Call(call);
  for (size_t i = 0; i < weights_.size(); ++i)
    Send(f.device, *weights_[i], /*is_diff=*/true, f.weights[i], {f.weight_diffs[i]});
  ExchangeWeights(f);
}

template <typename Dtype>
void UserLayer<Dtype>::Call(const std::function<void()>& call) const {
  const auto for_each_blob = [&](const auto& visit) {
    for (const Blobs* blobs : {&bottoms_, &tops_, &std::as_const(weights_)})
      std::ranges::for_each(*blobs, visit);
  };
  for_each_blob([](const auto& blob) { blob->Follow(blob->state()); });
  call();
  // A plan on a GPU expects whatever the layer wrote on the host to be uploaded already.
  for_each_blob([&](const auto& blob) {
    if (!is_attached() || blob->state()->device().is_host()) return;
    blob->state()->NoticeWrites();
    blob->state()->blob().data().ReadDevice();
    blob->state()->blob().diff().ReadDevice();
  });
}

template <typename Dtype>
void UserLayer<Dtype>::SetUp() const {
  Call([&] { weights_ = CallSetUp(); });
  for (const auto& weight : weights_) {
    const std::span<const Dtype> values(weight->cpu_data(), weight->count());
    weight_specs_.push_back({.shape = weight->state()->blob().shape(),
                             .filler = crema::Filler(),
                             .values = {values.begin(), values.end()}});
    last_weights_.emplace_back(values.begin(), values.end());
  }
}

template <typename Dtype>
void UserLayer<Dtype>::ShapeBottoms(std::span<const Shape> shapes) const {
  for (size_t i = 0; i < shapes.size(); ++i)
    bottoms_[i]->Reshape(vector<int>(shapes[i].begin(), shapes[i].end()));
}

template <typename Dtype>
vector<Shape> UserLayer<Dtype>::TopShapes() const {
  vector<Shape> shapes;
  for (const auto& top : tops_) shapes.push_back(top->state()->blob().shape());
  return shapes;
}

template <typename Dtype>
void UserLayer<Dtype>::Send(crema::Device& device, const Blob<Dtype>& from, bool is_diff,
                            const Tensor& like, crema::Destination to) const {
  if (!to) return;
  BlobState& own = *from.state();
  RequireUnreshaped(own, like);
  if (AreAlike(device, own, like)) {
    void* values = const_cast<void*>(own.TouchedStorage(is_diff).ReadDevice());
    return crema::Copy(device, {values, like.shape, like.dtype}, to);
  }
  staged_.Stage(device, like.shape, like.dtype, [&](const Tensor& host) {
    crema::VisitReal(like.dtype, [&]<class T>() {
      std::copy_n(static_cast<const Dtype*>(own.ReadHost(is_diff)), like.count(), host.as<T>());
    });
  });
  staged_.Forward(device, like, to);
}

// Synchronizes the layer's copy of each weight with the net's. If the layer has changed its copy,
// that goes to the net. Otherwise the layer gets the net's values.
template <typename Dtype>
void UserLayer<Dtype>::ExchangeWeights(const Frame& f) const {
  for (size_t i = 0; i < weights_.size(); ++i) {
    const Blob<Dtype>& own = *weights_[i];
    vector<Dtype>& last = last_weights_[i];
    RequireUnreshaped(*own.state(), f.weights[i]);
    std::memcmp(own.cpu_data(), last.data(), last.size() * sizeof(Dtype)) == 0
        ? Fetch(f.device, f.weights[i], own, /*is_diff=*/false)
        : Send(f.device, own, /*is_diff=*/false, f.weights[i], f.weights[i]);
    std::copy_n(own.cpu_data(), last.size(), last.begin());
  }
}

template class UserLayer<float>;
template class UserLayer<double>;

}  // namespace caffe::detail
