// Runs a built-in layer by itself, in a net that holds only that layer and an Input for each
// bottom.
#include <boost/make_shared.hpp>

#include "caffe/layer.hpp"
#include "compat/blob_state.h"
#include "compat/layers/settings.h"
#include "compat/mode.h"
#include "io/proto/definitions.h"
#include "io/proto/plugin_schemas.h"
#include "runtime/net.h"

namespace caffe::detail {
namespace {

// A layer that is a member of a user's layer runs on that layer's device. Any other gets its own.
crema::Context LoneContext(crema::DType dtype) {
  const ThreadSettings& settings = ThreadSettings::Current();
  crema::DeviceOptions options;
  if (WantsUsableGpu()) options.gpu = settings.gpu;
  const bool is_member = settings.device_of_net != nullptr;
  return {.device = !is_member    ? crema::Context::Create(options).device
                    : options.gpu ? settings.device_of_net
                                  : CpuForWork(),
          .dtype = dtype,
          .seed = caffe_rng_rand(),
          .gpu = options.gpu};
}

template <typename Dtype>
crema::NetDefinition LoneDefinition(const google::protobuf::Message& settings, const string& type,
                                    const vector<Blob<Dtype>*>& bottom, size_t tops) {
  crema::proto::NetParameter net;
  net.set_force_backward(true);
  crema::proto::LayerParameter layer;
  if (crema::FindLayerSchema(type)) {
    crema::PackPluginLayer(settings, layer);
  } else {
    // A user's layer often passes on its own LayerParameter, so whole blocks that crema lacks are
    // expected. Only an unknown field within a known block gets a warning.
    for (const string& path : crema::CopyByName(settings, layer)) {
      if (path.find('.') != string::npos) WarnOfForksField(path, type + " layer");
    }
  }
  // Several types share these two blocks, and crema refuses their fields on one that has no use for
  // them.
  if (type.find("Loss") == string::npos) layer.clear_loss_param();
  if (!bottom.empty()) layer.clear_transform_param();
  crema::Require(layer.transform_param().mixup_alpha() == 0 || layer.phase() != crema::proto::TRAIN,
                 "mixup_alpha is not implemented for an inner layer");
  net.mutable_state()->set_phase(layer.phase());
  layer.set_type(type);
  for (const char* name :
       {"bottom", "top", "loss_weight", "param", "blobs", "include", "exclude", "propagate_down"})
    layer.GetReflection()->ClearField(&layer, layer.GetDescriptor()->FindFieldByName(name));
  for (size_t i = 0; i < bottom.size(); ++i) {
    crema::proto::LayerParameter& input = *net.add_layer();
    input.set_type("Input");
    input.add_top(*layer.add_bottom() = crema::Text("bottom[", i, ']'));
    input.mutable_input_param()->add_shape()->mutable_dim()->Assign(bottom[i]->shape().begin(),
                                                                    bottom[i]->shape().end());
  }
  for (size_t i = 0; i < tops; ++i) {
    layer.add_top(crema::Text("top[", i, ']'));
    layer.add_loss_weight(0);  // The caller supplies the top's diff, even for a loss.
  }
  *net.add_layer() = std::move(layer);
  return crema::NetDefinition::From(std::move(net), {"an inner " + type});
}

// Copies a blob's data or diff. In GPU mode, the copy stays on the GPU if both blobs are there.
template <typename Dtype>
void CopyArray(const Blob<Dtype>& from, Blob<Dtype>& to, bool is_diff = false) {
  BlobState &source = *from.state(), &target = *to.state();
  crema::Require(from.count() == to.count(), "a blob of shape ", from.shape_string(),
                 " was given for one of ", to.shape_string());
  const bool on_gpu = WantsUsableGpu() && !source.device().is_host() && source.IsBeside(target);
  const void* values = on_gpu ? source.ReadGpu(is_diff) : source.ReadHost(is_diff);
  CopyBytes(on_gpu ? target.WriteGpu(is_diff) : target.WriteHost(is_diff), values,
            from.count() * sizeof(Dtype));
}

template <typename Dtype>
class LoneNet final : public LoneLayer<Dtype> {
 public:
  using typename LoneLayer<Dtype>::Blobs;
  using typename LoneLayer<Dtype>::Weights;

  LoneNet(const crema::NetDefinition& definition, Weights& weights)
      : net_(definition, LoneContext(kTypeOf<Dtype>),
             {.keep_all = true, .follows_caffe = true, .warns = false}) {
    const crema::Model& model = net_.model();
    for (const crema::Operand& bottom : node().bottoms)
      bottom_.push_back(Wrap(model.blobs[bottom.id]));
    for (const int top : node().tops) top_.push_back(Wrap(model.blobs[top]));
    for (const crema::Weight& weight : model.weights) weights_.push_back(Wrap(weight.blob));
    // The caller's weights are copied in for each run, so the caller may replace or share them.
    for (size_t i = weights.size(); i < weights_.size(); ++i) {
      weights.push_back(boost::make_shared<Blob<Dtype>>(weights_[i]->shape()));
      CopyArray(*weights_[i], *weights[i]);
    }
  }

  bool is_loss() const override { return node().traits.is_loss; }

  void Reshape(const Blobs& bottom, const Blobs& top) override {
    FollowShapes(bottom);
    ShapeTops(top);
  }

  void Forward(const Blobs& bottom, const Blobs& top, const Weights& weights) override {
    FollowShapes(bottom);
    for (size_t i = 0; i < bottom_.size(); ++i) CopyArray(*bottom[i], *bottom_[i]);
    TakeWeights(weights);
    // The run's number selects a data layer's batch. In any other layer it only seeds the random
    // numbers.
    if (!bottom_.empty()) net_.set_run(caffe_rng_rand());
    RunForward();
    ShapeTops(top);
    for (size_t i = 0; i < top_.size(); ++i) CopyArray(*top_[i], *top[i]);
    for (size_t i = 0; i < weights_.size(); ++i) {
      if (!net_.model().weights[i].learned) CopyArray(*weights_[i], *weights[i]);
    }
  }

  // As in Caffe, Backward reads the blobs as they stand, which may differ from the last Forward's.
  void Backward(const Blobs& top, const vector<bool>& propagate_down, const Blobs& bottom,
                const Weights& weights, const vector<bool>& are_learned) override {
    FollowShapes(bottom);
    for (size_t i = 0; i < bottom_.size(); ++i) {
      const bool is_overwritten = std::ranges::count(top, bottom[i]) > 0;
      if (!is_overwritten) CopyArray(*bottom[i], *bottom_[i]);
    }
    TakeWeights(weights);
    if (!net_.plans().HasRun(node().layer)) RunForward();
    for (size_t i = 0; i < top_.size(); ++i) {
      for (const bool is_diff : {false, true}) CopyArray(*top[i], *top_[i], is_diff);
    }
    for (size_t i = 0; i < weights_.size(); ++i)
      CopyArray(*weights[i], *weights_[i], /*is_diff=*/true);
    AwaitProgram(*net_.context().device);
    net_.BackwardUnchecked({});
    for (size_t i = 0; i < bottom_.size(); ++i) {
      if (i >= propagate_down.size() || !propagate_down[i]) continue;
      crema::Require(node().bottoms[i].gradient, "an inner layer has no gradient for bottom ", i);
      CopyArray(*bottom_[i], *bottom[i], /*is_diff=*/true);
    }
    for (size_t i = 0; i < weights_.size(); ++i) {
      if (are_learned[i]) CopyArray(*weights_[i], *weights[i], /*is_diff=*/true);
    }
  }

 private:
  const crema::Node& node() const { return net_.model().graph.nodes.back(); }

  shared_ptr<Blob<Dtype>> Wrap(const std::shared_ptr<crema::Blob>& blob) const {
    return boost::make_shared<Blob<Dtype>>(
        std::make_shared<BlobState>(blob, net_.context().device, /*is_weight=*/false));
  }

  void FollowShapes(const Blobs& bottom) {
    crema::Require(bottom.size() == bottom_.size(), "an inner layer was set up with ",
                   bottom_.size(), " bottoms, not ", bottom.size());
    for (size_t i = 0; i < bottom_.size(); ++i) bottom_[i]->ReshapeLike(*bottom[i]);
    net_.FollowShapes();
    NoticeShapes();
  }

  void NoticeShapes() {
    for (const auto& top : top_) top->Follow(top->state());
  }

  void ShapeTops(const Blobs& top) const {
    crema::Require(top.size() == top_.size(), "an inner layer has ", top_.size(), " tops, not ",
                   top.size());
    for (size_t i = 0; i < top_.size(); ++i) top[i]->ReshapeLike(*top_[i]);
  }

  void TakeWeights(const Weights& weights) {
    for (size_t i = 0; i < weights_.size(); ++i) CopyArray(*weights.at(i), *weights_[i]);
  }

  void RunForward() {
    AwaitProgram(*net_.context().device);
    net_.Forward();
    NoticeShapes();
  }

  crema::Net net_;
  Weights bottom_, top_, weights_;
};

}  // namespace

template <typename Dtype>
std::shared_ptr<LoneLayer<Dtype>> LoneLayer<Dtype>::Create(
    const google::protobuf::Message& settings, const string& type, const Blobs& bottom, size_t tops,
    Weights& weights) {
  return std::make_shared<LoneNet<Dtype>>(LoneDefinition(settings, type, bottom, tops), weights);
}

template class LoneLayer<float>;
template class LoneLayer<double>;

}  // namespace caffe::detail
