// glog ends the process at a failed CHECK or a LOG(FATAL). While a net calls a user's layer, these
// macros throw instead, so that the message names the layer and its plugin, and Python survives.
#pragma once

#include <glog/logging.h>

#include <sstream>
#include <utility>

namespace caffe {
namespace detail {

class FatalMessage {
 public:
  FatalMessage() = default;  // A message with no file always throws, even outside a layer.
  FatalMessage(const char* file, int line) : file_(file), line_(line) {}
  FatalMessage(const char* file, int line, const google::CheckOpString& comparison);
  [[noreturn]] ~FatalMessage() noexcept(false);  // NOLINT(bugprone-exception-escape)

  std::ostream& stream() { return text_; }

 private:
  const char* file_ = nullptr;
  int line_ = 0;
  std::ostringstream text_;
};

template <typename Pointer>
Pointer NotNull(const char* file, int line, const char* name, Pointer&& pointer) {
  if (pointer == nullptr) FatalMessage(file, line).stream() << name << " is null";
  return std::forward<Pointer>(pointer);
}

}  // namespace detail
}  // namespace caffe

// The check that these headers use themselves. It always throws on failure, with the text that is
// streamed into it as the message.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define CREMA_REQUIRE(condition) \
  (condition) ? void() : google::LogMessageVoidify() & ::caffe::detail::FatalMessage().stream()
// NOLINTEND(bugprone-macro-parentheses)

#undef COMPACT_GOOGLE_LOG_FATAL
#define COMPACT_GOOGLE_LOG_FATAL ::caffe::detail::FatalMessage(__FILE__, __LINE__)
#undef CHECK_OP
#define CHECK_OP(name, op, a, b) CHECK_OP_LOG(name, op, a, b, ::caffe::detail::FatalMessage)
#undef CHECK_NOTNULL
#define CHECK_NOTNULL(pointer) ::caffe::detail::NotNull(__FILE__, __LINE__, #pointer, (pointer))
