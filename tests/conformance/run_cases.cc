// Runs conformance cases on the tuned and the reference path: conformance [FLAGS] FAMILY/NAME...
#include <gflags/gflags.h>

#include <iostream>
#include <sstream>

#include "core/check.h"
#include "tests/conformance/case.h"

DEFINE_int32(gpu, -1, "the GPU to run on; the CPU if negative");
DEFINE_string(precisions, "fp32,fp64", "with commas between");

namespace crema::testing {
namespace {

// Returns how many failed.
int RunCases(const std::vector<std::string>& cases, const std::string& precision, bool optimize) {
  DeviceOptions options{.precision = ParsePrecision(precision), .optimize = optimize};
  if (FLAGS_gpu >= 0) options.gpu = FLAGS_gpu;
  const Context context = Context::Create(options);
  int failed = 0;
  for (const std::string& name : cases) {
    try {
      CheckCase(name, context, {});
    } catch (const Error& error) {
      ++failed;
      std::cout << "FAIL " << name << ' ' << precision << (optimize ? " tuned: " : " plain: ")
                << error.what() << '\n';
    }
  }
  return failed;
}

}  // namespace
}  // namespace crema::testing

int main(int argc, char** argv) try {
  gflags::ParseCommandLineFlags(&argc, &argv, /*remove_flags=*/true);
  const std::vector<std::string> cases(argv + 1, argv + argc);
  size_t runs = 0, failed = 0;
  std::istringstream precisions(FLAGS_precisions);
  for (std::string precision; std::getline(precisions, precision, ',');) {
    for (const bool optimize : {true, false}) {
      failed += crema::testing::RunCases(cases, precision, optimize);
      runs += cases.size();
    }
  }
  std::cout << runs - failed << " of " << runs << " runs of " << cases.size() << " cases passed\n";
  return runs > 0 && failed == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cout << error.what() << '\n';
  return 1;
}
