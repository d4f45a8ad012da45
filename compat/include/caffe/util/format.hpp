#pragma once

#include <iomanip>
#include <sstream>
#include <string>

namespace caffe {

// With zeros before it, to at least that many characters.
inline std::string format_int(int number, int width = 0) {
  const std::string digits = std::to_string(number);
  const int missing = width - static_cast<int>(digits.size());
  return std::string(missing > 0 ? missing : 0, '0') + digits;
}

}  // namespace caffe
