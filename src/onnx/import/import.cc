#include "onnx/import.h"

#include <glog/logging.h>

#include <algorithm>

#include "onnx/import/layer_names.h"
#include "onnx/import/node_reader.h"
#include "runtime/simplify/refusals.h"

namespace crema::onnx_import {
namespace {

using simplify::Printable;
using InputShapes = std::map<std::string, Shape>;

constexpr int64_t kNewestOpset = 29;

const Importers& AllImporters() {
  static const Importers importers = [] {
    Importers all;
    AddActivationImporters(all);
    AddArithmeticImporters(all);
    AddConstantImporters(all);
    AddNormalizationImporters(all);
    AddResizeImporters(all);
    AddSelectionImporters(all);
    AddShapeImporters(all);
    AddWindowImporters(all);
    return all;
  }();
  return importers;
}

// Drops the nodes and the inputs that no output needs, and returns the names that are read.
std::set<std::string> Prune(ModelFile& file) {
  std::set<std::string> needed(file.outputs.begin(), file.outputs.end());
  const auto is_unused = [&](const Operator& op) {
    return std::ranges::none_of(op.outputs, [&](const std::string& name) {
      return !name.empty() && needed.contains(name);
    });
  };
  for (auto op = file.operators.rbegin(); op != file.operators.rend(); ++op) {
    if (!is_unused(*op)) needed.insert(op->inputs.begin(), op->inputs.end());
  }
  needed.erase("");
  std::erase_if(file.operators, is_unused);
  std::erase_if(file.inputs, [&](const GraphInput& input) { return !needed.contains(input.name); });
  return needed;
}

// Turns the nodes into layers, for inputs of certain shapes.
class Conversion {
 public:
  Conversion(const ModelFile& file, const std::set<std::string>& needed)
      : file_(file), needed_(needed), draft_(file.name), reader_(draft_, scope_, file.opset) {}

  Draft Run(const InputShapes& shapes) && {
    for (const auto& [name, value] : file_.initializers) scope_[name] = {value};
    for (const GraphInput& input : file_.inputs) AddInput(input, shapes);
    for (const Operator& op : file_.operators) AddNode(op);
    for (const std::string& name : file_.outputs) AddOutput(name);
    refusals_.RequireNone("cannot import");
    FoldChannelMaps(draft_, simplify::Folding::kBiases);
    return std::move(draft_);
  }

 private:
  void AddInput(const GraphInput& input, const InputShapes& shapes) {
    if (input.type == Type::kOther) {
      scope_[input.name] = {{.type = Type::kOther}};
    } else if (const Shape& shape = shapes.at(input.name); shape.count() == 0) {
      scope_[input.name] = {reader_.Fold(shape, input.type, nullptr)};
    } else {
      scope_[input.name] = {reader_.OfBlob(draft_.AddInput(input.name, shape), input.type)};
    }
  }

  bool Varies(const std::string& name) const {
    if (lost_.contains(name)) return lost_.at(name);
    return !name.empty() && !scope_.at(name).value.is_constant();
  }

  void AddNode(const Operator& op) {
    const std::string place = "node " + Printable(op.name.empty() ? op.outputs[0] : op.name);
    const auto is_lost = [&](const std::string& name) { return lost_.contains(name); };
    const auto exists = [&](const std::string& name) {
      return scope_.contains(name) || is_lost(name);
    };
    for (const std::string& name : op.inputs)
      Require(name.empty() || exists(name), place, " reads ", Printable(name),
              ", which nothing before it gives");
    for (const std::string& name : op.outputs)
      Require(!exists(name), place, " gives ", Printable(name), " again");

    try {
      const auto importer = AllImporters().find(op.type);
      Require(importer != AllImporters().end(), "");
      for (int i = importer->second.varying_inputs; i < std::ssize(op.inputs); ++i)
        Require(!Varies(op.inputs[i]), "its input ", i, " is not a constant");
      if (std::ranges::none_of(op.inputs, is_lost)) return Convert(op, importer->second);
    } catch (const Error& error) {
      refusals_.Add(op.type, place, error.what());
    }
    const bool varies =
        op.type != "Shape" && op.type != "Size" &&
        std::ranges::any_of(op.inputs, [&](const std::string& name) { return Varies(name); });
    for (const std::string& name : op.outputs) {
      if (!name.empty()) lost_[name] = varies;
    }
  }

  void Convert(const Operator& op, const Importer& importer) {
    reader_.Begin(op);
    draft_.layer_name = LayerNameFor(op);
    const Values results = importer.import(reader_);
    reader_.RequireAllRead();
    for (size_t i = results.size(); i < op.outputs.size(); ++i)
      Require(!needed_.contains(op.outputs[i]), "its output ", i, " is not supported");
    for (size_t i = 0; i < std::min(results.size(), op.outputs.size()); ++i) {
      if (!op.outputs[i].empty()) scope_[op.outputs[i]] = {results[i], &op};
    }
  }

  void AddOutput(const std::string& name) {
    if (lost_.contains(name)) return;
    Require(scope_.contains(name), "nothing gives the output ", Printable(name));
    if (std::ranges::count(draft_.outputs, name, &Draft::Output::name) > 0) return;
    const Known& known = scope_.at(name);
    try {
      Require(known.value.type != Type::kOther, "its data type is not supported");
      Require(known.value.type != Type::kIndex, "no layer rounds values");
      draft_.layer_name = name;
      draft_.outputs.push_back({name, reader_.BlobOf(known.value)});
    } catch (const Error& error) {
      refusals_.Add(known.source ? known.source->type : "a value", "output " + Printable(name),
                    error.what());
    }
  }

  const ModelFile& file_;
  const std::set<std::string>& needed_;
  Draft draft_;
  Scope scope_;
  NodeReader reader_;
  // The values that depend on a refused node, each with whether it varies with the inputs' values.
  std::map<std::string, bool> lost_;
  simplify::Refusals refusals_;
};

bool HasFreeBatch(const GraphInput& input) {
  return input.sizes && !input.sizes->empty() && input.sizes->front() == GraphInput::kFree;
}

// Returns the shape that the user gave, or else the file's, in which a free batch size becomes 1.
Shape WantedShape(const GraphInput& input, const simplify::Ends& ends) {
  if (const std::optional<Shape> given = ends.ShapeOf(input.name)) {
    Require(!input.sizes || std::ssize(*input.sizes) == given->num_axes(),
            "has another number of axes than ", *given);
    return *given;
  }
  Integers sizes = input.sizes.value_or(Integers{GraphInput::kFree});
  if (HasFreeBatch(input)) sizes[0] = 1;
  Require(std::ranges::count(sizes, GraphInput::kFree) == 0,
          "has sizes that the file leaves free; give them as in --input_shape=1x3x224x224");
  return Shape(sizes);
}

class FileImport {
 public:
  FileImport(ModelFile file, const simplify::Ends& ends) : file_(std::move(file)) {
    if (!ends.outputs.empty()) file_.outputs = ends.outputs;
    Require(!file_.outputs.empty(), "has no outputs");
    needed_ = Prune(file_);
    std::vector<std::string> names;
    for (const GraphInput& input : file_.inputs) names.push_back(input.name);
    ends.RequireInputsAmong(names);
    for (const GraphInput& input : file_.inputs) {
      if (input.type == Type::kOther) continue;
      wanted_[input.name] = WithErrorContext("input " + Printable(input.name),
                                             [&] { return WantedShape(input, ends); });
    }
  }

  Draft Run() const {
    if (std::ranges::none_of(file_.inputs, HasFreeBatch)) return ForFixedBatch();
    if (std::optional<Draft> draft = ForAnyBatch()) return std::move(*draft);
    Draft draft = Conversion(file_, needed_).Run(wanted_);
    draft.mixes_samples = true;
    return draft;
  }

 private:
  // Returns a draft that is right for any batch size, if there is one. Shape arithmetic is folded
  // into constants, so the batch size may leak into any layer. It has not leaked if two sizes give
  // the same layers. Neither size is 1, because an axis of 1 broadcasts.
  std::optional<Draft> ForAnyBatch() const {
    const auto convert = [&](int64_t batch) {
      InputShapes shapes = wanted_;
      for (const GraphInput& input : file_.inputs) {
        if (HasFreeBatch(input) && shapes.contains(input.name))
          shapes[input.name] = shapes[input.name].With(0, batch);
      }
      return Conversion(file_, needed_).Run(shapes);
    };
    try {
      Draft draft = convert(2);
      if (!draft.HasLayersOf(convert(3))) return {};
      TakeWantedShapes(draft);
      draft.mixes_samples = false;
      return draft;
    } catch (const Error&) {
      return {};
    }
  }

  // The file's constants fit its own batch size, so it is converted with that size, and any other
  // is set afterwards.
  Draft ForFixedBatch() const {
    InputShapes shapes = wanted_;
    for (const GraphInput& input : file_.inputs) {
      if (input.sizes && !input.sizes->empty() && shapes.contains(input.name))
        shapes[input.name] = shapes[input.name].With(0, input.sizes->front());
    }
    Draft draft = Conversion(file_, needed_).Run(shapes);
    if (shapes == wanted_) return draft;
    Require(draft.takes_any_batch(), "is right only for the batch size that it declares");
    TakeWantedShapes(draft);
    return draft;
  }

  void TakeWantedShapes(Draft& draft) const {
    draft.ReshapeInputs([&](const simplify::DraftBlob& input) { return wanted_.at(input.name); });
  }

  ModelFile file_;
  std::set<std::string> needed_;
  InputShapes wanted_;
};

}  // namespace

Draft Import(const std::string& path, const simplify::Ends& ends) {
  ModelFile file = ModelFile::Read(path);
  LOG_IF(WARNING, file.opset > kNewestOpset)
      << path << ": has opset " << file.opset << ", and is read as if it had " << kNewestOpset;
  return WithErrorContext(path, [&] { return FileImport(std::move(file), ends).Run(); });
}

}  // namespace crema::onnx_import
