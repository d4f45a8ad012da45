#pragma once

#include <glog/logging.h>

#include "core/check.h"

namespace caffe::detail {

// Runs `body`. If it throws an Error, logs the message and returns false, for the functions that
// report a failure by their result, as Caffe's readers do.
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
