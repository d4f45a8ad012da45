#pragma once

#include <string>

namespace caffe::detail {

// Warns, once for each field and reader, that crema's `reader` ignores a field that a fork has
// added. This is not an error, because the user's own layer may implement the field.
void WarnOfForksField(const std::string& field, const std::string& reader);

}  // namespace caffe::detail
