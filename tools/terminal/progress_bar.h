#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace crema::tools {

// Whether a person is watching stderr.
bool IsOnTerminal();

// A line on stderr that is drawn over and over: the share done, a status and the time left.
class ProgressBar {
 public:
  // Each unit of work is `images_per_unit` images.
  ProgressBar(int64_t first, int64_t total, int64_t images_per_unit);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // Whether the line is old enough to draw again, or the work is over.
  bool IsDue(int64_t done) const;
  void Draw(int64_t done, const std::string& status);

  // Prints a line that stays, above the bar.
  void Print(const std::string& line);

 private:
  using Clock = std::chrono::steady_clock;

  int64_t first_, total_, images_per_unit_;
  Clock::time_point start_ = Clock::now(), last_drawn_;
  std::string line_;
};

}  // namespace crema::tools
