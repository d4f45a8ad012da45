// Shared libraries that add layer types. LoadPlugin is in crema/custom_layer.h.
#pragma once

#include <functional>

#include "core/check.h"

namespace crema {

// Loads the plugins that CREMA_PLUGINS names, once. Programs that were written for Caffe have no
// other way to load one.
void LoadPluginsOfEnvironment();

// Runs `add` for a library that registers its types from static constructors, which must not throw.
// An Error is saved for LoadPlugin to throw. If the library was linked rather than loaded, the
// Error ends the process.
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
