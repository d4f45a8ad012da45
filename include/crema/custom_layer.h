// Layers of your own. They run on the host, in float, whatever the net's device.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "crema/array.h"

namespace crema {

// Each net has an instance of its own for each such layer, and calls it from one thread at a time.
// To refuse something, throw any std::exception: the file, line and layer are put before its text.
class CustomLayer {
 public:
  // What the prototxt says about the layer.
  struct Config {
    std::string name;
    std::string settings;  // From custom_param { settings: "..." }.
    int bottoms = 0, tops = 0;
    bool training = false;
  };

  struct Shapes {
    std::vector<Dims> tops;
    std::vector<Dims> weights = {};  // They are filled, learned and stored like any layer's.
  };

  // The arrays live until the call returns. Tops never overlap bottoms, even in place.
  struct ForwardArrays {
    std::vector<Array> bottoms, weights;
    std::vector<MutableArray> tops;
  };
  struct BackwardArrays {
    std::vector<Array> bottoms, weights, tops, top_gradients;
    // Add to these. One that nobody needs has no values.
    std::vector<MutableArray> bottom_gradients, weight_gradients;
  };

  virtual ~CustomLayer() = default;

  // Called whenever the bottoms' shapes may be new.
  virtual Shapes Infer(const std::vector<Dims>& bottoms) const = 0;
  virtual void Forward(const ForwardArrays& arrays) = 0;
  // Unless it is overridden, a net that needs the layer's gradients throws.
  virtual void Backward(const BackwardArrays& arrays);
};

using CustomLayerFactory = std::function<std::unique_ptr<CustomLayer>(const CustomLayer::Config&)>;

// Makes `type` known to every net that the process builds from now on. Any thread may call it.
// Throws crema::Error for the name of a built-in type.
void RegisterLayer(const std::string& type, CustomLayerFactory factory);

// For a class whose constructor takes a Config.
template <class Layer>
void RegisterLayer(const std::string& type) {
  RegisterLayer(type,
                [](const CustomLayer::Config& config) { return std::make_unique<Layer>(config); });
}

// Loads a shared library for good, and calls its CremaRegisterLayers. One with layers that were
// written for Caffe needs none. Throws crema::Error.
void LoadPlugin(const std::string& path);

}  // namespace crema

// A plugin defines this, and calls RegisterLayer in it.
extern "C" [[gnu::visibility("default")]] void CremaRegisterLayers();
