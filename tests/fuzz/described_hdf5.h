// Random bytes would only test the HDF5 library's own parser. So the fuzzer writes a description,
// and crema's readers get a well-formed file with arbitrary contents.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace crema {

// A dataset with more values than this gets its shape, but nothing is written to it.
inline constexpr int64_t kMaxDescribedValues = 4096;

// Returns a file's bytes. Each line describes an object: NAME KIND VALUE ROWS_PER_CHUNK SIZE...
// KIND is a letter: b, i, f and d are types of number, s and v strings of fixed and variable
// length, n a dataset with a null dataspace, g a group, and l a link to VALUE. Chunks are
// compressed.
std::string DescribedHdf5(std::string_view description);

}  // namespace crema
