// Reads a model's two files with no regard to what its layers mean. OpenCV's importer takes fields
// that no schema has, and a script may see and replace the weights before any shape is known.
#include <google/protobuf/text_format.h>

#include "io/proto/legacy_layers.h"
#include "io/proto/prototxt.h"
#include "io/proto/scanner.h"
#include "io/proto/stored_blob.h"
#include "io/proto/weights_reader.h"
#include "io/text_file.h"
#include "proto/net.pb.h"
#include "python/native/dnn/bindings.h"

namespace crema::python {
namespace {

// Parses a prototxt into a list of (name, line, value). A value is another such list, the bytes of
// a quoted string, or the str of a bare word.
class FieldReader {
 public:
  FieldReader(std::string_view text, const std::string& file) : in_(text, file), file_(file) {}

  py::list Read() {
    py::list fields = ReadFields(0);
    Expect(!in_.Peek(), "a bracket closes nothing");
    return fields;
  }

 private:
  static constexpr int kMaxNesting = 32;

  py::list ReadFields(int depth) {
    Expect(depth <= kMaxNesting, "messages are nested past the limit of ", kMaxNesting);
    py::list fields;
    for (; in_.Peek() && !in_.IsAt("}>"); in_.Accept(",;")) {
      const std::string name(in_.Word(":"));
      const int line = in_.line();
      Expect(!name.empty(), "expected a field's name");
      Expect(in_.Accept(":") || in_.IsAt("{<["), "expected \":\" after ", name);
      const bool is_list = in_.Accept("[");
      if (is_list && in_.Accept("]")) continue;
      do {
        fields.append(py::make_tuple(name, line, ReadValue(name, line, depth)));
      } while (is_list && in_.Accept(","));
      Expect(!is_list || in_.Accept("]"), "expected \",\" or \"]\" in ", name);
    }
    return fields;
  }

  py::object ReadValue(const std::string& name, int line, int depth) {
    if (const char* closer = in_.IsAt("<") ? ">" : "}"; in_.Accept("{<")) {
      py::object fields = ReadFields(depth + 1);
      Expect(in_.Accept(closer), "expected ", Quoted(closer), " to close the ", name, " of line ",
             line);
      return fields;
    }
    std::string value;
    if (in_.IsAt("\"'")) {
      while (in_.IsAt("\"'"))
        Expect(in_.AppendString(value), "a string has no closing quote on its line");
      return py::bytes(value);
    }
    value = in_.Word();
    if (value == "-") value += in_.Word();
    Expect(!value.empty() && !value.ends_with(':'), name, " has no value");
    return py::str(value);
  }

  void Expect(bool holds, const auto&... parts) const {
    Require(holds, file_, ':', in_.line(), ": ", parts...);
  }

  Scanner in_;
  const std::string& file_;
};

// Returns the text of `contents` if it is given, and else reads the file.
py::bytes ReadPrototxt(const std::string& file, std::optional<std::string> contents) {
  return contents ? DecodeText(std::move(*contents), file) : ReadText(file);
}

// Returns the prototxt with its legacy `layers` upgraded to `layer` entries, and the line that each
// came from.
py::tuple UpgradeLayers(const std::string& text, const std::string& file) {
  proto::NetParameter net;
  std::vector<Gap> gaps;
  Origin origin = ParsePrototxt(text, file, net, &gaps);
  UpgradeLegacyLayers(net, origin);
  std::string upgraded;
  google::protobuf::TextFormat::PrintToString(net, &upgraded);
  py::list lines;
  for (const Origin* layer : origin.Entries("layer")) lines.append(layer->line);
  return py::make_tuple(py::bytes(upgraded), lines);
}

// The name and the blobs of each layer that has any, in the file's order.
py::list ReadWeights(const std::string& file, std::optional<std::string> contents) {
  const WeightsReader reader =
      contents ? WeightsReader::OfBytes(std::move(*contents), file) : WeightsReader::Open(file);
  py::list layers;
  reader.ForEachLayer([&](WeightsReader::Layer& layer) {
    py::list blobs;
    WithErrorContext(file + ": layer " + Quoted(layer.name()), [&] {
      for (proto::BlobProto& stored : *layer.mutable_blobs()) {
        UnpackRawData(stored);
        const Shape shape = ShapeOf(stored);
        Floats values(shape.sizes());
        LoadValues(stored, {values.mutable_data(), shape, DType::kFloat32});
        blobs.append(values);
      }
    });
    if (!blobs.empty()) layers.append(py::make_tuple(py::bytes(layer.name()), blobs));
  });
  return layers;
}

}  // namespace

void BindDnnFiles(py::module_& module) {
  module.def("read_prototxt", ReadPrototxt);
  module.def("parse_fields", [](const std::string& text, const std::string& file) {
    return FieldReader(text, file).Read();
  });
  module.def("upgrade_layers", UpgradeLayers);
  module.def("read_weights", ReadWeights);
}

}  // namespace crema::python
