// libFuzzer's entry. $CREMA_READER names a reader, as the folders in seeds/ do. It may throw an
// Error, and do nothing else that is unexpected. It runs from the root of the repository.
#include <glog/logging.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <map>

#include "io/class_names.h"
#include "io/db/record.h"
#include "io/files.h"
#include "io/formats/chart.h"
#include "io/formats/hdf5_rows.h"
#include "io/formats/idx_file.h"
#include "io/formats/numpy_files.h"
#include "io/formats/window_file.h"
#include "io/image_list.h"
#include "io/lists.h"
#include "io/proto/definitions.h"
#include "io/text_file.h"
#include "onnx/import.h"
#include "runtime/weights/weights_file.h"
#include "solvers/solver.h"
#include "tests/fuzz/described_hdf5.h"

namespace crema {
namespace {

// Returns the path of a file in memory.
std::string AsFile(std::string_view bytes) {
  static const File file(memfd_create("input", 0));
  if (ftruncate(file.descriptor(), 0) != 0 ||
      pwrite(file.descriptor(), bytes.data(), bytes.size(), 0) < 0)
    std::abort();
  return Text("/proc/self/fd/", file.descriptor());
}

// Each takes the bytes in turn, so that one's refusal does not hide the next.
void Try(std::initializer_list<std::function<void()>> readers) {
  for (const std::function<void()>& read : readers) {
    try {
      read();
    } catch (const Error&) {
    }
  }
}

void ReadAsImage(std::string_view bytes) {
  const auto colours = static_cast<Colours>(bytes.size() % 3);
  Try({[&] { DecodeImage(bytes, colours).Resized(3, 5).Planes(); }});
}

void ReadAsData(std::string_view bytes) {
  Try({[&] { Record::Parse(bytes); }, [&] { NumpyArray::Parse(bytes); },
       [&] {
         IdxReader idx(AsFile(bytes), 3, "images");
         for (int64_t i = 0; i < std::min<int64_t>(idx.shape()[0], 8); ++i) idx.ReadItem();
         idx.RequireEnd();
       }});
}

void ReadAsList(std::string_view bytes) {
  const std::string path = AsFile(bytes);
  Try({[&] { ReadImageList(path, ""); }, [&] { ReadFileList(path); },
       [&] { ReadClassNames(path, 3); }, [&] { WindowFile::Parse(ReadText(path), path, ""); }});
}

void ReadAsLog(std::string_view bytes) {
  const std::vector<Curve> curves = ParseTrainingLog(bytes);
  if (!curves.empty()) DrawChart(curves, std::string(bytes.substr(0, 16)));
}

void ReadAsOnnx(std::string_view bytes) {
  Try({[&] {
    simplify::Draft draft = onnx_import::Import(AsFile(bytes), {});
    LowerToBvlc(draft);
  }});
}

void ReadAsPrototxt(std::string_view bytes) {
  const std::string path = AsFile(bytes);
  Try({[&] { NetDefinition::Read(path); }, [&] { SolverDefinition::Read(path); }});
}

// The weights and the states are for its net, which has the layers that rewrite stored blobs.
const SolverDefinition& TheSolver() {
  static const SolverDefinition solver = SolverDefinition::Read("tests/fuzz/solver.prototxt");
  return solver;
}

const Context& TheContext() {
  static const Context context = Context::Create({.threads = 1});
  return context;
}

void LoadWeightsFrom(const std::string& path) {
  static const NetDefinition net = NetDefinition::Read(TheSolver().message.net());
  Try({[&] {
    NetDefinition fitted = net;
    const StoredWeights weights = StoredWeights::Read(path);
    weights.Fit(fitted);
    Model model = Model::Build(fitted, TheContext(), {.backward = false});
    weights.LoadAllInto(model, TheContext());
  }});
}

void ResumeFrom(const std::string& path) {
  const SolverDefinition& definition = TheSolver();
  Try({[&] {
    const SolverState state(path);
    SolverObserver silent;
    Solver(definition, TheContext(), &state).Step(1, silent);
  }});
}

void ReadAsHdf5(std::string_view description) {
  const std::string path = AsFile(DescribedHdf5(description));
  LoadWeightsFrom(path);
  ResumeFrom(path);
  Try({[&] {
    Hdf5Rows rows(path, "rows", {.random_order = description.size() % 2 == 0, .budget = 64});
    const int64_t count = rows.shape()[0], row_bytes = rows.shape().count(1) * 4;
    if (count == 0 || count * row_bytes > kMaxDescribedValues * 4) return;
    std::vector<std::byte> values(3 * row_bytes);
    rows.Read(std::array{count - 1, int64_t{0}, count / 2}, values.data());
  }});
}

}  // namespace
}  // namespace crema

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace crema;
  static const std::map<std::string, void (*)(std::string_view)> readers = {
      {"data", ReadAsData},
      {"hdf5", ReadAsHdf5},
      {"image", ReadAsImage},
      {"list", ReadAsList},
      {"log", ReadAsLog},
      {"onnx", ReadAsOnnx},
      {"prototxt", ReadAsPrototxt},
      {"state", [](std::string_view bytes) { ResumeFrom(AsFile(bytes)); }},
      {"weights", [](std::string_view bytes) { LoadWeightsFrom(AsFile(bytes)); }}};
  static const char* const name = std::getenv("CREMA_READER");
  FLAGS_minloglevel = google::GLOG_FATAL;
  readers.at(name ? name : "")({reinterpret_cast<const char*>(data), size});
  return 0;
}
