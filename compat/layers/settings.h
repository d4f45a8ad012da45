#pragma once

#include <string>

namespace caffe::detail {

// A fork has added `field` to settings that crema's `reader` is given. The user's own layer may be
// what implements it, so this is no error. It warns once for each field.
void WarnOfForksField(const std::string& field, const std::string& reader);

}  // namespace caffe::detail
