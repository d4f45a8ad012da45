#pragma once

#include <iomanip>
#include <sstream>
#include <string>

namespace caffe {

// Formats the number, with leading zeros to make it at least `width` characters long.
inline std::string format_int(int number, int width = 0) {
  const std::string digits = std::to_string(number);
  const int missing = width - static_cast<int>(digits.size());
  return std::string(missing > 0 ? missing : 0, '0') + digits;
}

}  // namespace caffe
