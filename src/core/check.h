// Error reporting. Nothing in crema aborts: a failed check throws crema::Error.
#pragma once

#include <sstream>
#include <string>
#include <string_view>
#include <utility>

#include "crema/error.h"

namespace crema {

// Concatenates the parts, formatting each as a stream would.
template <class... Parts>
std::string Text(const Parts&... parts) {
  std::ostringstream out;
  (out << ... << parts);
  return out.str();
}

inline std::string Quoted(std::string_view name) { return Text('"', name, '"'); }

template <class... Parts>
[[noreturn]] void Fail(const Parts&... parts) {
  throw Error(Text(parts...));
}

template <class... Parts>
void Require(bool holds, const Parts&... parts) {
  if (!holds) Fail(parts...);
}

// An error in one field of a prototxt. Origin::WithErrorContext adds that field's line number.
class FieldError : public Error {
 public:
  FieldError(std::string field, const std::string& message)
      : Error(message), field_(std::move(field)) {}
  const std::string& field() const { return field_; }

 private:
  std::string field_;
};

// Throws a FieldError whose message begins with the field's name: FailField("stride", "must be
// positive, not ", 0).
template <class... Parts>
[[noreturn]] void FailField(std::string_view field, const Parts&... parts) {
  throw FieldError(std::string(field), Text(field, ' ', parts...));
}

template <class... Parts>
void RequireField(bool holds, std::string_view field, const Parts&... parts) {
  if (!holds) FailField(field, parts...);
}

// Returns `value` if it lies in [least, most], and otherwise throws. NaN is out of range.
template <class T, class Least, class Most>
T FieldInRange(std::string_view field, T value, Least least, Most most) {
  const auto number = static_cast<double>(value);
  RequireField(number >= static_cast<double>(least) && number <= static_cast<double>(most), field,
               "must be from ", least, " to ", most, ", not ", value);
  return value;
}

// Runs `body`, and puts "`subject`: " before the message of any Error that it throws.
template <class Body>
decltype(auto) WithErrorContext(std::string_view subject, Body&& body) {
  try {
    return body();
  } catch (const Error& error) {
    Fail(subject, ": ", error.what());
  }
}

}  // namespace crema
