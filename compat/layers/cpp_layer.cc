#include "compat/layers/cpp_layer.h"

#include <dlfcn.h>

#include <boost/make_shared.hpp>

#include "caffe/layers/memory_data_layer.hpp"
#include "compat/layers/user_layer.h"
#include "compat/mode.h"
#include "graph/layer_registry.h"
#include "io/plugins.h"
#include "io/proto/plugin_schemas.h"
#include "proto/layer.pb.h"

namespace caffe::detail {
namespace {

using google::protobuf::Message;

// Returns the thread settings for a user's layer. Its random numbers depend on the net's seed and
// the layer's name. All ranks of a job must start with the same weights, so until the layer is set
// up, only a data layer's numbers depend on the rank.
ThreadSettings SettingsFor(const crema::LayerConfig& config, bool has_gpu_code) {
  const crema::Context& context = *config.context();
  crema::Random random(context.seed);
  for (const char letter : config.name()) random = random.Fork(letter);
  ThreadSettings settings;
  settings.mode = context.gpu && has_gpu_code ? Caffe::GPU : Caffe::CPU;
  settings.gpu = context.gpu.value_or(0);
  settings.solver_count = context.ranks().count;
  settings.solver_rank = context.ranks().own;
  settings.seeds = random.Fork(context.ranks().own);
  settings.rng.emplace(config.bottoms() == 0 ? settings.seeds->Bits(0) : random.Bits(0));
  settings.device_of_net = context.device;
  if (!context.gpu) settings.cpu_for_work = context.device;
  settings.failure = std::make_shared<ThreadFailure>();
  return settings;
}

template <typename Dtype>
class CppLayer final : public UserLayer<Dtype> {
 public:
  using typename UserLayer<Dtype>::Blobs;

  // `file` is the binary that holds the layer's code. Errors name it.
  CppLayer(const crema::LayerConfig& config, const LayerType<Dtype>& type, const string& file)
      : UserLayer<Dtype>(config, config.context()->gpu ? config.context()->device : HostDevice()),
        subject_(file.empty() ? "" : file + ": "),
        has_loss_weights_(!config.message().loss_weight().empty()),
        settings_(SettingsFor(config, type.has_gpu_code)) {
    config.NoteReadsMessage();
    crema::proto::LayerParameter given = config.message();
    given.set_phase(config.training() ? crema::proto::TRAIN : crema::proto::TEST);
    const std::unique_ptr<Message> own(type.schema().New());
    crema::UnpackPluginLayer(given, *own);
    InScope([&] { layer_ = type.create(*own); });
    crema::Require(layer_ != nullptr, subject_, "its creator made no layer");

    const int tops =
        layer_->AutoTopBlobs() ? std::max(layer_->MinTopBlobs(), layer_->ExactNumTopBlobs()) : 0;
    while (std::ssize(this->tops()) < tops) this->AddNamelessTop();
    for (const auto& blob : this->bottoms()) bottom_.push_back(blob.get());
    for (const auto& blob : this->tops()) top_.push_back(blob.get());
    if (bottom_.empty()) config.NoteOutsideNeed();  // A data layer opens files as it is set up.
  }

  const shared_ptr<LayerBase<Dtype>>& layer() const { return layer_; }

  crema::Signature Infer(std::span<const crema::Shape> bottoms) const override {
    crema::Signature signature = UserLayer<Dtype>::Infer(bottoms);
    for (int i = 0; i < std::min<int>(specs_.size(), signature.weights.size()); ++i) {
      if (specs_[i].has_lr_mult()) signature.weights[i].lr_mult = specs_[i].lr_mult();
      if (specs_[i].has_decay_mult()) signature.weights[i].decay_mult = specs_[i].decay_mult();
    }
    return signature;
  }

  crema::Traits traits(std::span<const crema::Shape> bottoms) const override {
    crema::Traits traits = UserLayer<Dtype>::traits(bottoms);
    traits.is_loss = layer_->loss(0) != 0;
    for (int i = 0; i < std::ssize(bottoms); ++i) {
      if (!layer_->AllowForceBackward(i)) traits.unforced_bottoms.push_back(i);
    }
    return traits;
  }

 private:
  Blobs CallSetUp() const override {
    InScope([&] { layer_->SetUp(bottom_, top_); });
    if (!bottom_.empty()) settings_.rng.emplace(settings_.seeds->Bits(0));
    for (int i = 0; i < std::ssize(top_) && !has_loss_weights_; ++i) {
      crema::RequireField(layer_->loss(i) == 0 || (i == 0 && layer_->loss(i) == 1), "loss_weight",
                          "must be in the prototxt, since the layer gives top ", i, " the weight ",
                          layer_->loss(i));
    }
    // SetUp may have changed the layer's lr_mult or decay_mult, as it does for running statistics.
    crema::proto::LayerParameter after;
    crema::CopyByName(layer_->crema_settings(), after);
    specs_.assign(after.param().begin(), after.param().end());
    const Blobs& weights = layer_->blobs();
    for (int i = 0; i < std::ssize(weights); ++i) {
      crema::Require(weights[i] != nullptr, subject_, "its weight blob ", i, " is null");
      layer_->set_param_propagate_down(i, i >= std::ssize(specs_) || specs_[i].lr_mult() != 0);
    }
    return weights_ = weights;
  }

  void CallReshape() const override {
    InScope([&] { layer_->Reshape(bottom_, top_); });
  }

  void CallForward() const override {
    InScope([&] { layer_->Forward(bottom_, top_); });
    crema::Require(layer_->blobs() == weights_, subject_,
                   "its blobs were replaced; write to them with CopyFrom or ShareData instead");
  }

  void CallBackward(const vector<bool>& propagate_down,
                    const vector<bool>& are_learned) const override {
    for (int i = 0; i < std::ssize(are_learned); ++i)
      layer_->set_param_propagate_down(i, are_learned[i]);
    InScope([&] { layer_->Backward(top_, propagate_down, bottom_); });
  }

  // The user's code sees the layer's own mode and random numbers, in place of the thread's.
  void InScope(const std::function<void()>& call) const {
    struct Scope {
      ~Scope() { std::swap(own, ThreadSettings::Current()); }
      ThreadSettings& own;
    };
    std::swap(settings_, ThreadSettings::Current());
    const Scope scope{settings_};
    try {
      crema::Device& device = *ThreadSettings::Current().device_of_net;
      if (WantsUsableGpu()) Caffe::SetDevice(ThreadSettings::Current().gpu);
      call();
      AwaitProgram(device);
    } catch (const std::exception& error) {
      crema::Fail(subject_, error.what());
    }
  }

  string subject_;
  bool has_loss_weights_;
  mutable ThreadSettings settings_;
  vector<Blob<Dtype>*> bottom_, top_;
  mutable Blobs weights_;
  mutable vector<crema::proto::ParamSpec> specs_;
  shared_ptr<LayerBase<Dtype>> layer_;
};

// The float and double forms of a layer type, which REGISTER_LAYER_CLASS adds one after the other.
struct AddedType {
  string file;
  std::tuple<std::optional<LayerType<float>>, std::optional<LayerType<double>>> forms;
  std::shared_ptr<std::once_flag> first_use = std::make_shared<std::once_flag>();

  std::unique_ptr<crema::Layer> operator()(const crema::LayerConfig& config) const {
    // A fork's version of a heavy layer may be far slower than crema's.
    std::call_once(*first_use, [&] {
      const string& type = config.message().type();
      LOG_IF(INFO, std::ranges::count(BuiltInLayerTypes(), type) > 0)
          << "Using the " << type << " layer of " << file << ", and not the built-in one";
    });
    const auto& [in_floats, in_doubles] = forms;
    if (in_doubles && (config.context()->dtype == crema::DType::kFloat64 || !in_floats))
      return std::make_unique<CppLayer<double>>(config, *in_doubles, file);
    return std::make_unique<CppLayer<float>>(config, *in_floats, file);
  }
};

// The table is never destroyed, because the creators' code may be in libraries that are unloaded by
// then.
auto& AddedTypes() {
  struct Table {
    std::mutex mutex;
    map<string, AddedType> of_name;
  };
  static auto& table = *new Table;
  return table;
}

template <typename Dtype>
void Add(const char* interface_id, const void* code, const LayerType<Dtype>& type) {
  crema::AddWhileLoading([&] {
    Dl_info place{};
    const string file = dladdr(code, &place) && place.dli_fname ? place.dli_fname : "the program";
    crema::Require(interface_id == std::string_view(CREMA_CAFFE_INTERFACE_ID), "the layers of ",
                   file, " were built for crema ", interface_id,
                   ", but this is " CREMA_CAFFE_INTERFACE_ID "; build them again");
    const std::lock_guard lock(AddedTypes().mutex);
    AddedType& added = AddedTypes().of_name[type.name];
    auto& form = std::get<std::optional<LayerType<Dtype>>>(added.forms);
    crema::Require(!form, "the layer type ", crema::Quoted(type.name), " is in both ", added.file,
                   " and ", file);
    form = type;
    added.file = file;
    crema::AddLayerSchema(type.name, type.schema);
    crema::LayerRegistry::Override(type.name, added);
  });
}

template <typename Dtype>
std::unique_ptr<crema::Layer> MakeMemoryData(const crema::LayerConfig& config) {
  const auto schema = []() -> const Message& { return LayerParameter::default_instance(); };
  const auto create = [](const Message& param) {
    return boost::make_shared<MemoryDataLayer<Dtype>>(static_cast<const LayerParameter&>(param));
  };
  return std::make_unique<CppLayer<Dtype>>(
      config, LayerType<Dtype>{"MemoryData", schema, create, false}, "");
}

}  // namespace

void AddLayerType(const char* interface_id, const void* code, const LayerType<float>& type) {
  Add(interface_id, code, type);
}
void AddLayerType(const char* interface_id, const void* code, const LayerType<double>& type) {
  Add(interface_id, code, type);
}

vector<string> BuiltInLayerTypes() { return crema::LayerRegistry::BuiltIn().types(); }

std::unique_ptr<crema::Layer> MakeIfMemoryData(const crema::LayerConfig& config) {
  const string& type = config.message().type();
  if (type != "MemoryData" || crema::FindLayerSchema(type)) return nullptr;
  return config.context()->dtype == crema::DType::kFloat64 ? MakeMemoryData<double>(config)
                                                           : MakeMemoryData<float>(config);
}

template <typename Dtype>
shared_ptr<Layer<Dtype>> StockLayerOf(const crema::Layer& layer) {
  const auto* users = dynamic_cast<const CppLayer<Dtype>*>(&layer);
  if (!users || users->layer()->crema_settings().GetDescriptor() != LayerParameter::descriptor())
    return nullptr;
  return boost::static_pointer_cast<Layer<Dtype>>(users->layer());
}

template shared_ptr<Layer<float>> StockLayerOf(const crema::Layer&);
template shared_ptr<Layer<double>> StockLayerOf(const crema::Layer&);

}  // namespace caffe::detail
