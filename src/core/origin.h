#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/check.h"

namespace crema {

// The source location of a message in a prototxt, and of each field in it, for error messages.
struct Origin {
  std::string file;
  int line = 0;  // 0 for a whole file.
  std::string field;
  std::vector<Origin> children;

  // Returns the children for the field called `name`, in order.
  std::vector<const Origin*> Entries(std::string_view name) const;

  // Returns "file:line" of the first field called `name`, at any depth, or else of this message.
  std::string Where(std::string_view name = "") const;

  // Runs `body`, and puts "file:line: " and `subject` before the message of any Error it throws.
  template <class Body>
  decltype(auto) WithErrorContext(std::string_view subject, Body&& body) const {
    try {
      return body();
    } catch (const FieldError& error) {
      Fail(Where(error.field()), ": ", subject, error.what());
    } catch (const Error& error) {
      Fail(Where(), ": ", subject, error.what());
    }
  }
};

// The prefix that names a layer in an error message, after the file and line.
inline std::string LayerSubject(std::string_view name) { return "layer " + Quoted(name) + ": "; }

}  // namespace crema
