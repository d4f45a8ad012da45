#include "tests/support/expect.h"

#include <glog/logging.h>

#include <algorithm>
#include <cmath>

#include "crema/error.h"

namespace crema::testing {
namespace {

class WarningRecorder final : public google::LogSink {
 public:
  WarningRecorder() { google::AddLogSink(this); }
  ~WarningRecorder() override { google::RemoveLogSink(this); }

  void send(google::LogSeverity severity, const char* /*path*/, const char* /*file*/, int /*line*/,
            const google::LogMessageTime& /*time*/, const char* message, size_t size) override {
    if (severity == google::GLOG_WARNING) lines.append(message, size).push_back('\n');
  }

  std::string lines;
};

}  // namespace

::testing::AssertionResult Close(const std::vector<double>& got, const std::vector<double>& want,
                                 double tolerance, double least_scale) {
  if (got.size() != want.size()) {
    return ::testing::AssertionFailure() << got.size() << " values, not " << want.size();
  }
  double scale = least_scale;
  for (const double value : want) scale = std::max(scale, std::abs(value));
  for (size_t i = 0; i < want.size(); ++i) {
    if (std::abs(got[i] - want[i]) <= tolerance * scale) continue;
    return ::testing::AssertionFailure()
           << "value " << i << " is " << got[i] << ", not " << want[i];
  }
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult Contains(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "\n" << text << "\ndoes not contain\n" << part;
}

std::string ErrorOf(const std::function<void()>& body) {
  try {
    body();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

std::string WarningsOf(const std::function<void()>& body) {
  WarningRecorder recorder;
  body();
  return recorder.lines;
}

}  // namespace crema::testing
