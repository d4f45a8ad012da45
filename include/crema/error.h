#pragma once

#include <stdexcept>

namespace crema {

// What crema throws when it cannot do what was asked. The message is written for the user: it
// names the file, line and layer wherever there is one.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace crema
