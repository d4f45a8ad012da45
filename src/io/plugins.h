// Shared libraries that add layer types. LoadPlugin is in crema/custom_layer.h.
#pragma once

#include <functional>

#include "core/check.h"

namespace crema {

// Loads those that CREMA_PLUGINS names, once. Programs that were written for Caffe have no other
// way to ask.
void LoadPluginsOfEnvironment();

// For a library that adds its types from its static constructors, where nothing may be thrown.
// LoadPlugin throws what `add` has. If the library was linked instead, that ends the process.
void AddWhileLoading(const std::function<void()>& add);

// Runs a user's code, and turns whatever standard exception it throws into an Error.
template <class Body>
decltype(auto) CallUser(Body&& body) {
  try {
    return body();
  } catch (const std::exception& error) {
    Fail(error.what());
  }
}

}  // namespace crema
