#pragma once

#include "graph/activation_layer.h"
#include "layers/activation/clip_kernel.h"
#include "layers/activation/relu_kernel.h"
#include "layers/activation/sigmoid_kernel.h"

namespace crema {

// Activations for the prologues and epilogues that tests of single operations build.
inline const ActivationOf<Relu> kRelu({0}), kLeakyRelu({0.25});
inline const ActivationOf<Clip> kClip({-0.5, 0.75});
inline const ActivationOf<Sigmoid> kSigmoid({});

}  // namespace crema
