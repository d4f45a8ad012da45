#pragma once

#include <glog/logging.h>

#include "core/check.h"

namespace caffe::detail {

// For the functions that report a failure by their result, as Caffe's readers do. It logs the
// cause.
template <class Body>
bool Succeeds(Body body) {
  try {
    body();
    return true;
  } catch (const crema::Error& error) {
    LOG(ERROR) << error.what();
    return false;
  }
}

}  // namespace caffe::detail
