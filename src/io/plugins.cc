#include "io/plugins.h"

#include <dlfcn.h>

#include <cstdlib>
#include <iostream>
#include <map>
#include <mutex>

#include "crema/custom_layer.h"
#include "io/lists.h"

namespace crema {
namespace {

// What a library's static constructors have done.
struct Loading {
  bool has_added = false;
  std::string failure;
};

thread_local Loading* loading = nullptr;

// Static constructors run only at a library's first dlopen, so their outcome is remembered.
Loading Open(const std::string& file, void*& library) {
  static std::recursive_mutex mutex;
  static std::map<void*, Loading> opened;
  const std::lock_guard lock(mutex);
  Loading now{.has_added = dlopen(file.c_str(), RTLD_NOW | RTLD_NOLOAD) != nullptr};
  Loading* const outer = std::exchange(loading, &now);
  library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  loading = outer;
  if (library) return opened.try_emplace(library, now).first->second;
  const std::string cause = dlerror();
  const bool lacks_symbol = cause.find("undefined symbol") != std::string::npos;
  Fail("cannot load the plugin: ", cause,
       lacks_symbol ? "; it lacks a source file, or was built for another version of crema" : "");
}

}  // namespace

void LoadPlugin(const std::string& path) {
  WithErrorContext(path, [&] {
    // dlopen would search the library path for a bare name, so "./" makes it a relative path.
    void* library = nullptr;
    const Loading done = Open(path.find('/') == std::string::npos ? "./" + path : path, library);
    Require(done.failure.empty(), done.failure);
    void* entry = dlsym(library, "CremaRegisterLayers");
    Require(entry || done.has_added,
            "is not a plugin: it has no REGISTER_LAYER_CLASS, and no CremaRegisterLayers");
    if (entry) CallUser(reinterpret_cast<void (*)()>(entry));
  });
}

void LoadPluginsOfEnvironment() {
  [[maybe_unused]] static const bool are_loaded = [] {
    const char* paths = std::getenv("CREMA_PLUGINS");
    for (const std::string& path : SplitAtCommas(paths ? paths : ""))
      WithErrorContext("CREMA_PLUGINS", [&] { LoadPlugin(path); });
    return true;
  }();
}

void AddWhileLoading(const std::function<void()>& add) {
  try {
    if (loading) loading->has_added = true;
    add();
  } catch (const Error& error) {
    if (!loading) {
      std::cerr << error.what() << '\n';
      std::_Exit(EXIT_FAILURE);
    }
    if (loading->failure.empty()) loading->failure = error.what();
  }
}

}  // namespace crema
