#include "tools/terminal/progress_bar.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iomanip>
#include <iostream>

#include "core/check.h"

namespace crema::tools {
namespace {

constexpr const char* kClearLine = "\r\033[K";
constexpr std::chrono::milliseconds kRedrawTime(200);
constexpr int kLongestBar = 30;

int TerminalWidth() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string Duration(double seconds) {
  const int64_t whole = std::llround(seconds);
  const auto two_digits = [](int64_t value) { return Text(value / 10, value % 10); };
  const std::string rest = ":" + two_digits(whole % 60);
  return whole < 3600 ? Text(whole / 60, rest)
                      : Text(whole / 3600, ':', two_digits(whole / 60 % 60), rest);
}

}  // namespace

bool IsOnTerminal() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) && !(terminal && std::string_view(terminal) == "dumb");
}

ProgressBar::ProgressBar(int64_t first, int64_t total, int64_t images_per_unit)
    : first_(first), total_(total), images_per_unit_(images_per_unit) {}

ProgressBar::~ProgressBar() {
  if (!line_.empty()) std::cerr << '\n';
}

bool ProgressBar::IsDue(int64_t done) const {
  return done == total_ || Clock::now() - last_drawn_ >= kRedrawTime;
}

void ProgressBar::Draw(int64_t done, const std::string& status) {
  last_drawn_ = Clock::now();
  const double seconds = std::chrono::duration<double>(last_drawn_ - start_).count();
  const double speed = static_cast<double>(done - first_) / seconds;
  const std::string time = done < total_
                               ? Duration(static_cast<double>(total_ - done) / speed) + " left"
                               : "took " + Duration(seconds);
  const std::string figures = Text(done, '/', total_, status.empty() ? "" : "  ", status, "  ",
                                   std::llround(speed * images_per_unit_), " images/s  ", time);
  // The line must not wrap, or it could not be drawn over.
  const int64_t room = TerminalWidth() - 1;
  const int64_t length = std::clamp<int64_t>(room - std::ssize(figures) - 3, 0, kLongestBar);
  std::string bar(length * done / total_, '=');
  bar.resize(length, ' ');
  line_ = (length > 0 ? Text('[', bar, "] ", figures) : figures).substr(0, room);
  std::cerr << kClearLine + line_;
}

void ProgressBar::Print(const std::string& line) {
  std::cerr << Text(kClearLine, line, '\n', line_);
}

}  // namespace crema::tools
