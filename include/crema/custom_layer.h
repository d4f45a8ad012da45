// Layers of your own. They run on the host, in float, whatever the net's device.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "crema/array.h"

namespace crema {

// Each net makes its own instance for each such layer, and calls it from one thread at a time. To
// report an error, throw any std::exception: crema puts the file, line and layer before its text.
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
    std::vector<Dims> weights = {};  // These are filled, learned and saved like any layer's.
  };

  // The arrays are valid until the call returns. Tops never overlap bottoms, even in a layer that
  // the prototxt runs in place.
  struct ForwardArrays {
    std::vector<Array> bottoms, weights;
    std::vector<MutableArray> tops;
  };
  struct BackwardArrays {
    std::vector<Array> bottoms, weights, tops, top_gradients;
    // Backward must add to these, not assign them. A gradient that is not needed has no values.
    std::vector<MutableArray> bottom_gradients, weight_gradients;
  };

  virtual ~CustomLayer() = default;

  // Returns the shapes of the tops and weights. It is called whenever the bottoms may have been
  // reshaped.
  virtual Shapes Infer(const std::vector<Dims>& bottoms) const = 0;
  virtual void Forward(const ForwardArrays& arrays) = 0;
  // The default throws, so a layer must override this if the net needs its gradients.
  virtual void Backward(const BackwardArrays& arrays);
};

using CustomLayerFactory = std::function<std::unique_ptr<CustomLayer>(const CustomLayer::Config&)>;

// Makes `type` known to every net that the process builds from now on. Any thread may call it.
// Throws crema::Error for the name of a built-in type.
void RegisterLayer(const std::string& type, CustomLayerFactory factory);

// Registers a class whose constructor takes a Config.
template <class Layer>
void RegisterLayer(const std::string& type) {
  RegisterLayer(type,
                [](const CustomLayer::Config& config) { return std::make_unique<Layer>(config); });
}

// Loads a shared library, which is never unloaded, and calls its CremaRegisterLayers. A library of
// layers that were written for Caffe does not need that function. Throws crema::Error.
void LoadPlugin(const std::string& path);

}  // namespace crema

// A plugin defines this, and calls RegisterLayer in it.
extern "C" [[gnu::visibility("default")]] void CremaRegisterLayers();
