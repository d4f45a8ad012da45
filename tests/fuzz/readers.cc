// libFuzzer's entry. $CREMA_READER names a reader, as the folders in seeds/ do. It may throw an
// Error, and do nothing else that is unexpected.
#include <glog/logging.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <map>

#include "io/chart.h"
#include "io/class_names.h"
#include "io/definitions.h"
#include "io/files.h"
#include "io/idx_file.h"
#include "io/image_list.h"
#include "io/lists.h"
#include "io/numpy_files.h"
#include "io/record.h"
#include "io/text_file.h"
#include "io/window_file.h"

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

void ReadAsData(std::string_view bytes) {
  Try({[&] { DecodeImage(bytes, static_cast<Colours>(bytes.size() % 3)).Resized(3, 5).Planes(); },
       [&] { Record::Parse(bytes); }, [&] { NumpyArray::Parse(bytes); },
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

void ReadAsPrototxt(std::string_view bytes) {
  const std::string path = AsFile(bytes);
  Try({[&] { NetDefinition::Read(path); }, [&] { SolverDefinition::Read(path); }});
}

}  // namespace
}  // namespace crema

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace crema;
  static const std::map<std::string, void (*)(std::string_view)> readers = {
      {"data", ReadAsData}, {"list", ReadAsList}, {"log", ReadAsLog}, {"prototxt", ReadAsPrototxt}};
  static const char* const name = std::getenv("CREMA_READER");
  FLAGS_minloglevel = google::GLOG_FATAL;
  readers.at(name ? name : "")({reinterpret_cast<const char*>(data), size});
  return 0;
}
