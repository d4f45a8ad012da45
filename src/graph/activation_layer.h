// Makes a whole layer of an activation's functor (activation_kernel.h). Every such layer fuses.
#pragma once

#include "backend/launch.h"
#include "graph/activation_kernel.h"
#include "graph/layer_registry.h"

namespace crema {

template <class Function>
class ActivationOf final : public Activation {
 public:
  explicit ActivationOf(const Function& function) : function_(function) {
    slope_from_top = function.slope_from_top;
    if constexpr (requires { function.rectifier(); }) rectifier = function.rectifier();
  }

  void Forward(Device* device, DType dtype, int64_t count, const void* x, void* y) const override {
    VisitType(dtype, [&]<class T>() {
      ForEach(device, count,
              MapKernel<Function, T>{function_, {static_cast<T*>(y)}, {static_cast<const T*>(x)}});
    });
  }

  void Backward(Device* device, DType dtype, int64_t count, const void* dy, const void* at,
                Destination dx) const override {
    VisitType(dtype, [&]<class T>() {
      ForEach(device, count,
              MapKernel<GradientOf<Function>, T>{
                  {function_}, dx.as<T>(), {static_cast<const T*>(dy), static_cast<const T*>(at)}});
    });
  }

 private:
  Function function_;
};

std::unique_ptr<Layer> MakeActivationLayer(const LayerConfig& config,
                                           std::shared_ptr<const Activation> activation,
                                           Purpose purpose);

// `read` takes a layer's settings, and returns its functor.
template <class Function>
void AddActivation(LayerRegistry& registry, const std::string& type,
                   Function (*read)(const LayerConfig&), Purpose purpose = Purpose::kOther) {
  registry.Add(type, [read, purpose](const LayerConfig& config) {
    return MakeActivationLayer(config, std::make_shared<ActivationOf<Function>>(read(config)),
                               purpose);
  });
}

}  // namespace crema
