#include "tests/support/nets.h"

#include <cstdlib>
#include <sstream>

#include "io/proto/definitions.h"

namespace crema::testing {
namespace {

std::string Links(const char* field, const std::string& names) {
  std::string text;
  std::istringstream words(names);
  for (std::string name; words >> name;) text += Text(field, ": ", Quoted(name), ' ');
  return text;
}

Values Gather(const Net& net, Values (Blob::*get)() const) {
  Values all;
  for (const Weight& weight : net.model().weights) {
    const Values values = (*weight.blob.*get)();
    all.insert(all.end(), values.begin(), values.end());
  }
  return all;
}

}  // namespace

Context TestContext(DeviceOptions options) {
  if (std::getenv("CREMA_TEST_GPU")) options.gpu = 0;
  options.deterministic = true;
  Context context = Context::Create(options);
  context.seed = 1;
  return context;
}

std::unique_ptr<Net> MakeNet(const std::string& text, const Context& context,
                             const NetOptions& options) {
  return std::make_unique<Net>(NetDefinition::Parse(text), context, options);
}

std::string LayerText(const std::string& name, const std::string& type, const std::string& bottoms,
                      const std::string& tops, const std::string& settings) {
  return Text("layer { name: ", Quoted(name), " type: ", Quoted(type), ' ',
              Links("bottom", bottoms), Links("top", tops), settings, " }\n");
}

std::string InputText(const std::string& name, const Shape& shape) {
  return LayerText(name, "Input", "", name, Text("input_param { ", ShapeText(shape), " }"));
}

std::string ShapeText(const Shape& shape) {
  std::string text = "shape { ";
  for (const int64_t size : shape.sizes()) text += Text("dim: ", size, ' ');
  return text + "}";
}

Values RandomValues(int64_t count, uint64_t seed, double low, double high) {
  const Random random(seed);
  Values values(count);
  for (int64_t i = 0; i < count; ++i) {
    values[i] = static_cast<float>(low + (high - low) * random.Uniform(i));
  }
  return values;
}

void RandomizeWeights(Net& net, uint64_t seed) {
  for (const Weight& weight : net.model().weights) {
    const int64_t count = weight.blob->count();
    seed = Random(seed).Bits(0);
    weight.blob->SetData(weight.learned ? RandomValues(count, seed, -0.5, 0.5)
                                        : RandomValues(count, seed, 0.5, 1.5));
  }
}

Values AllWeights(const Net& net) { return Gather(net, &Blob::GetData); }
Values AllWeightDiffs(const Net& net) { return Gather(net, &Blob::GetDiff); }

}  // namespace crema::testing
