#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/check.h"

namespace crema {

// Where a message of a prototxt, and each field in it, was written.
struct Origin {
  std::string file;
  int line = 0;  // 0 for a whole file.
  std::string field;
  std::vector<Origin> children;

  // The entries of one field, in order.
  std::vector<const Origin*> Entries(std::string_view name) const;

  // "file:line" of the first field called `name`, at any depth, or else of this message.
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

// How a message names a layer, after its file and line.
inline std::string LayerSubject(std::string_view name) { return "layer " + Quoted(name) + ": "; }

}  // namespace crema
