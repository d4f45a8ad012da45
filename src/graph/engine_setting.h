#pragma once

#include "backend/engine.h"
#include "proto/common.pb.h"

namespace crema {

inline Engine EngineOf(proto::Engine engine) {
  if (engine == proto::CAFFE) return Engine::kOwn;
  return engine == proto::CUDNN ? Engine::kCudnn : Engine::kDefault;
}

}  // namespace crema
