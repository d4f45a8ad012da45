#include "tools/inputs/array_input.h"

#include <gflags/gflags.h>

#include "core/suggest.h"
#include "io/lists.h"

DEFINE_string(input, "",
              "NAME=FILE.npy for each input, with commas between; for import_onnx, the model");

namespace crema::tools {

std::map<std::string, NumpyArray> ArraysFromFlags(const Model& model) {
  const std::vector<std::string> names = model.input_names();
  std::map<std::string, NumpyArray> arrays;
  for (const std::string& entry : SplitAtCommas(FLAGS_input)) {
    const size_t equals = entry.find('=');
    Require(equals != std::string::npos || names.size() == 1, "--input takes NAME=FILE, not ",
            Quoted(entry));
    const std::string name = equals == std::string::npos ? names[0] : entry.substr(0, equals);
    Require(std::ranges::count(names, name) > 0, "--input: the net has no input ", Quoted(name),
            Suggestion(name, names));
    Require(!arrays.contains(name), "--input gives ", Quoted(name), " twice");
    arrays[name] = NumpyArray::Read(entry.substr(equals + 1));
  }
  for (const std::string& name : names)
    Require(arrays.contains(name), "--input gives nothing for the input ", Quoted(name));
  return arrays;
}

}  // namespace crema::tools
