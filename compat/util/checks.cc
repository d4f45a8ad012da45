#include "caffe/detail/checks.hpp"

#include <filesystem>

#include "compat/mode.h"
#include "core/check.h"

namespace caffe::detail {

FatalMessage::FatalMessage(const char* file, int line, const google::CheckOpString& comparison)
    : FatalMessage(file, line) {
  const std::unique_ptr<std::string> text(comparison.str_);
  text_ << "Check failed: " << *text << ' ';
}

FatalMessage::~FatalMessage() noexcept(false) {  // NOLINT(bugprone-exception-escape)
  if (!file_) crema::Fail(text_.str());
  if (!ThreadSettings::Current().failure)
    google::LogMessageFatal(file_, line_).stream() << text_.str();
  crema::Fail(std::filesystem::path(file_).filename().string(), ':', line_, ": ", text_.str());
}

}  // namespace caffe::detail
