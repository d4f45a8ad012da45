#include "onnx/import/node_reader.h"

#include <algorithm>

namespace crema::onnx_import {

Integers IntegersOf(const Value& constant) {
  Require(constant.is_constant() && constant.type == Type::kInteger, "it needs constant integers");
  Integers integers = Sequence(0, constant.shape.count());
  for (int64_t& i : integers) i = Saturated(constant[i]);
  return integers;
}

Integers AxesOf(const Shape& shape, Integers axes) {
  for (int64_t& axis : axes) axis = shape.Axis(axis);
  Require(std::set(axes.begin(), axes.end()).size() == axes.size(), "it lists an axis twice");
  return axes;
}

void NodeReader::Begin(const Operator& op) {
  op_ = &op;
  read_inputs_.clear();
  read_attributes_ = {"consumed_inputs"};  // A hint about memory, in the first opsets.
}

void NodeReader::RequireAllRead() const {
  for (int i = 0; i < inputs(); ++i)
    Require(!has_input(i) || read_inputs_.contains(i), "its input ", i, " is not supported");
  for (const auto& [name, attribute] : op_->attributes)
    Require(read_attributes_.contains(name), "its attribute ", Quoted(name), " is not supported");
}

const Value& NodeReader::input(int i) {
  Require(has_input(i), "its input ", i, " is missing");
  read_inputs_.insert(i);
  const Value& value = Find(op_->inputs[i]);
  Require(value.type != Type::kOther, "the data type of its input ", i, " is not supported");
  return value;
}

const Value& NodeReader::real(int i) {
  Require(input(i).type == Type::kReal, "its input ", i, " is not floating-point");
  return input(i);
}

int NodeReader::images() {
  const int x = blob();
  Require(draft.shape(x).num_axes() > 2, "its input ", draft.shape(x), " has no spatial axis");
  draft.mixes_samples |= draft.batch_axis(x) > 0;
  return x;
}

Array NodeReader::array(int i) {
  const Value& value = real(i);
  Require(value.is_constant(), "its input ", i, " is not a constant");
  return {value.shape, value.reals};
}

double NodeReader::scalar(int i, double otherwise) {
  if (!has_input(i)) return otherwise;
  const Value& value = input(i);
  Require(value.is_constant() && value.shape.count() == 1, "its input ", i, " is not one constant");
  return value[0];
}

Integers NodeReader::integers(int i) { return IntegersOf(input(i)); }

const Operator* NodeReader::source(int i, std::string_view source_type) const {
  const Operator* op = has_input(i) ? scope_.at(op_->inputs[i]).source : nullptr;
  return op && op->type == source_type ? op : nullptr;
}

template <class T>
const T* NodeReader::Read(const std::string& name) {
  if (!has(name)) return nullptr;
  read_attributes_.insert(name);
  const T* value = std::get_if<T>(&op_->attributes.at(name));
  Require(value != nullptr, "its attribute ", Quoted(name), " has the wrong type");
  return value;
}

int64_t NodeReader::Int(const std::string& name, int64_t otherwise) {
  const auto* value = Read<int64_t>(name);
  return value ? Saturated(static_cast<double>(*value)) : otherwise;
}

double NodeReader::Float(const std::string& name, float otherwise) {
  const auto* value = Read<float>(name);
  return value ? *value : otherwise;
}

std::string NodeReader::String(const std::string& name, const std::string& otherwise) {
  const auto* value = Read<std::string>(name);
  return value ? *value : otherwise;
}

Integers NodeReader::Ints(const std::string& name, const Integers& otherwise) {
  return has(name) ? IntegersOf(Tensor(name)) : otherwise;
}

const Value& NodeReader::Tensor(const std::string& name) {
  const auto* value = Read<Value>(name);
  Require(value != nullptr, "its attribute ", Quoted(name), " is missing");
  Require(value->type != Type::kOther, "the data type of its ", name, " is not supported");
  return *value;
}

}  // namespace crema::onnx_import
