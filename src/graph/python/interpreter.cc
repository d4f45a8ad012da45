#include "graph/python/interpreter.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <vector>

#include "core/check.h"
#include "io/files.h"

namespace crema::python {
namespace {

// The package is first imported in a child process, where a wrong one can do no harm. A package
// that was built beside this library, for this version of Python, is preferred to an installed one.
constexpr char kProbe[] = R"(
import importlib.machinery, os, sys
built = sys.argv[1]
sys.path = [folder for folder in sys.path if folder]
if os.path.exists(built + "/crema/_native" + importlib.machinery.EXTENSION_SUFFIXES[0]):
    sys.path.insert(0, built)
from crema._embedding import describe
describe()
)";

// The fields that `describe` prints, in order.
struct Installation {
  std::string version, executable, library, utf8_mode, start_script;
};
constexpr size_t kInstallationFields = 5;

std::atomic<bool> is_embedded = false;
void* symbols = RTLD_DEFAULT;

// Only Python's stable ABI is called, so any version of it will do, and its headers are not needed.
template <class Result, class... Arguments>
Result CallPython(const char* name, Arguments... arguments) {
  void* function = dlsym(symbols, name);
  Require(function != nullptr, "Python's library has no ", name);
  return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
}

// If the script raises, Python prints the traceback.
bool RunScript(const char* script) {
  const int gil = CallPython<int>("PyGILState_Ensure");
  const int status = CallPython<int>("PyRun_SimpleStringFlags", script, nullptr);
  CallPython<void>("PyGILState_Release", gil);
  return status == 0;
}

std::string FolderOfBuiltPackages() {
  Dl_info library{};
  dladdr(&is_embedded, &library);
  return std::filesystem::absolute(library.dli_fname).parent_path() / "python";
}

// Runs kProbe in python3, and returns all that it writes to stdout and stderr.
std::string RunProbe() {
  std::array<int, 2> ends{};
  Require(pipe2(ends.data(), O_CLOEXEC) == 0, "cannot run python3: ", std::strerror(errno));
  const File reading(ends[0]);
  const std::string built = FolderOfBuiltPackages();
  const std::array<const char*, 5> words = {"python3", "-c", kProbe, built.c_str(), nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
  pid_t child = 0;
  const int failure =
      posix_spawnp(&child, words[0], &actions, nullptr, const_cast<char**>(words.data()), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  Require(failure == 0, "cannot run python3: ", std::strerror(failure));

  std::string output;
  std::array<char, 4096> buffer{};
  for (ssize_t size = 0;
       (size = TEMP_FAILURE_RETRY(read(reading.descriptor(), buffer.data(), buffer.size()))) > 0;)
    output.append(buffer.data(), size);
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  return output;
}

std::vector<std::string> SplitAt(char separator, const std::string& text) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

// The probe prints each field between two NULs, which sets it apart from any warnings.
Installation FindInstallation() {
  const std::string output = RunProbe();
  const std::vector<std::string> parts = SplitAt('\0', output);
  if (parts.size() <= kInstallationFields) {
    Fail("python3 cannot import crema's `caffe` package (",
         output.empty() ? "it printed nothing" : SplitAt('\n', output).back(),
         "); install it with pip, for the python3 that is first on the PATH");
  }
  return {parts[1], parts[2], parts[3], parts[4], parts[5]};
}

void Embed(const Installation& python) {
  Require(python.version == CREMA_VERSION, python.executable, " has the packages of crema ",
          python.version, ", not those of " CREMA_VERSION);
  Require(!python.library.empty(), python.executable,
          " has no shared library; install libpython, or use the `crema` command that pip gives");
  // Extension modules look for Python's functions among the global symbols.
  symbols = dlopen(python.library.c_str(), RTLD_NOW | RTLD_GLOBAL);
  if (!symbols) Fail(dlerror());
  Require(dlsym(symbols, "Py_InitializeEx") == dlsym(RTLD_DEFAULT, "Py_InitializeEx"),
          "the program is linked with another Python than ", python.executable);

  if (void* mode = dlsym(symbols, "Py_UTF8Mode"))
    *static_cast<int*>(mode) = python.utf8_mode == "1";
  // From its executable's path Python finds its standard library and its virtual environment.
  CallPython<void>("Py_SetProgramName",
                   CallPython<wchar_t*>("Py_DecodeLocale", python.executable.c_str(), nullptr));
  CallPython<void>("Py_InitializeEx", /*installs_signal_handlers=*/0);
  CallPython<void*>("PyEval_SaveThread");  // Releases the GIL, so that any thread may run a layer.
  is_embedded = true;
  Require(RunScript(python.start_script.c_str()), python.executable,
          " cannot import crema's `caffe` package in this program, for the reason above");
  // Python is never finalized, since a static net may outlive this handler.
  std::atexit([] { RunScript("import crema._embedding; crema._embedding.finish()"); });
}

std::string TryToStart() {
  try {
    if (dlsym(RTLD_DEFAULT, "Py_IsInitialized") && CallPython<int>("Py_IsInitialized")) {
      Require(RunScript("__import__('crema')"),
              "the program's Python cannot import crema's packages, for the reason above");
    } else {
      Embed(FindInstallation());
    }
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace

const std::string& StartInterpreter() {
  static const std::string failure = TryToStart();
  return failure;
}

bool IsEmbedded() { return is_embedded; }

}  // namespace crema::python
