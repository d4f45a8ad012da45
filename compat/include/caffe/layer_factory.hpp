#pragma once

#include <functional>

#include "caffe/detail/built_in_layer.hpp"
#include "caffe/detail/interface_id.hpp"
#include "caffe/layer.hpp"

namespace caffe {
namespace detail {

template <typename Dtype>
struct LayerType {
  string name;
  const google::protobuf::Message& (*schema)();  // An empty LayerParameter.
  std::function<shared_ptr<LayerBase<Dtype>>(const google::protobuf::Message&)> create;
  bool has_gpu_code;
};

// Makes a layer type known to every net. `code` is an address in the binary that defines the type.
// These two signatures never change, so that a plugin built for another version gets a clear error.
void AddLayerType(const char* interface_id, const void* code, const LayerType<float>& type);
void AddLayerType(const char* interface_id, const void* code, const LayerType<double>& type);

vector<string> BuiltInLayerTypes();

}  // namespace detail

// The built-in layer types, and those of this program or plugin, which may replace built-in ones.
template <typename Dtype>
class LayerRegistry {
 public:
  typedef shared_ptr<Layer<Dtype>> (*Creator)(const LayerParameter&);
  typedef std::map<string, Creator> CreatorRegistry;

  LayerRegistry() = delete;

  static CreatorRegistry& Registry() {
    static CreatorRegistry& creators = *new CreatorRegistry(BuiltInCreators());
    return creators;
  }

  static void AddCreator(const string& type, Creator creator) {
    detail::LayerType<Dtype> added;
    added.name = type;
    added.schema = []() -> const google::protobuf::Message& {
      return LayerParameter::default_instance();
    };
    added.create = [creator](const google::protobuf::Message& param) {
      return creator(static_cast<const LayerParameter&>(param));
    };
#ifdef CPU_ONLY
    added.has_gpu_code = false;
#else
    added.has_gpu_code = true;
#endif
    detail::AddLayerType(CREMA_CAFFE_INTERFACE_ID, reinterpret_cast<const void*>(creator), added);
    Registry()[type] = creator;
  }

  static shared_ptr<Layer<Dtype>> CreateLayer(const LayerParameter& param) {
    const auto found = Registry().find(param.type());
    return found != Registry().end() ? found->second(param) : CreateBuiltIn(param);
  }

  static vector<string> LayerTypeList() {
    vector<string> types;
    for (const auto& entry : Registry()) types.push_back(entry.first);
    return types;
  }

 private:
  // This also serves for another plugin's type. An unknown type is refused when the layer is set
  // up.
  static shared_ptr<Layer<Dtype>> CreateBuiltIn(const LayerParameter& param) {
    return shared_ptr<Layer<Dtype>>(
        new detail::BuiltInLayer<Dtype, Layer<Dtype>>(param, param.type()));
  }

  static CreatorRegistry BuiltInCreators() {
    CreatorRegistry creators;
    for (const string& type : detail::BuiltInLayerTypes()) creators[type] = CreateBuiltIn;
    return creators;
  }
};

template <typename Dtype>
class LayerRegisterer {
 public:
  LayerRegisterer(const string& type, typename LayerRegistry<Dtype>::Creator creator) {
    LayerRegistry<Dtype>::AddCreator(type, creator);
  }
};

}  // namespace caffe

// NOLINTBEGIN(bugprone-macro-parentheses): their arguments are names.
#define REGISTER_LAYER_CREATOR(type, creator)                                       \
  static ::caffe::LayerRegisterer<float> crema_float_##type(#type, creator<float>); \
  static ::caffe::LayerRegisterer<double> crema_double_##type(#type, creator<double>)

#define REGISTER_LAYER_CLASS(type)                                                  \
  template <typename Dtype>                                                         \
  boost::shared_ptr<::caffe::Layer<Dtype>> CremaCreate##type(                       \
      const ::caffe::LayerParameter& param) {                                       \
    return boost::shared_ptr<::caffe::Layer<Dtype>>(new type##Layer<Dtype>(param)); \
  }                                                                                 \
  REGISTER_LAYER_CREATOR(type, CremaCreate##type)
// NOLINTEND(bugprone-macro-parentheses)
