#include "crema/network.h"

#include <algorithm>
#include <map>
#include <set>

#include "api/conversions.h"
#include "backend/weight_cache.h"
#include "io/proto/definitions.h"
#include "io/text_file.h"
#include "runtime/weights/weights_file.h"

namespace crema {

struct Network::State {
  State(NetDefinition net, const std::optional<StoredWeights>& weights, Options given)
      : definition(std::move(net)), options(std::move(given)) {
    definition.message.mutable_state()->set_phase(proto::TEST);
    api::ApplyState(options, *definition.message.mutable_state());
    if (weights) weights->Fit(definition);
    DeviceOptions device = api::DeviceOptionsOf(options);
    if (device.threads >= 0) device.threads = 1;  // This device only holds memory.
    const Context context = Context::Create(device);
    model = Model::Build(definition, context,
                         {.backward = false, .keep = options.keep, .fills = false});
    Require(weights || model.weights.empty(), definition.origin.file,
            ": has weights, but none were given");
    if (weights) weights->LoadAllInto(model, context);
    if (context.int8) FindCalibration(model, context.int8->calibrations);
    int8 = context.int8;
    // Once the host's and the device's copies are both up to date, a read changes no state, so
    // sessions on several threads can share the weights.
    for (const Weight& weight : model.weights) {
      weight.blob->data().ReadDevice();
      weight.blob->data().ReadHost();
    }
    context.device->Synchronize();
    copies = std::make_shared<SharedCopies>(context.device);
  }

  NetDefinition definition;
  Options options;
  Model model;
  std::shared_ptr<SharedCopies> copies;
  std::shared_ptr<const Int8Options> int8;
};

Network::Network(std::shared_ptr<const State> state) : state_(std::move(state)) {}

Network Network::Load(const std::string& prototxt_path, const std::string& weights_path,
                      const Options& options) {
  NetDefinition definition = NetDefinition::ParseWithGaps(ReadText(prototxt_path), prototxt_path);
  std::optional<StoredWeights> weights;
  if (!weights_path.empty()) weights = StoredWeights::Read(weights_path);
  return Network(std::make_shared<State>(std::move(definition), weights, options));
}

Network Network::FromMemory(std::string_view prototxt, std::string_view weights,
                            const Options& options) {
  NetDefinition definition =
      NetDefinition::ParseWithGaps(DecodeText(std::string(prototxt), "prototxt"), "prototxt");
  std::optional<StoredWeights> stored;
  if (!weights.empty()) stored = StoredWeights::Parse(weights, "weights");
  return Network(std::make_shared<State>(std::move(definition), stored, options));
}

std::vector<std::string> Network::inputs() const { return state_->model.input_names(); }

std::vector<std::string> Network::outputs() const {
  std::set<std::string> names;
  for (const Value& value : state_->model.graph.values) {
    if (value.is_output) names.insert(value.name);
  }
  return {names.begin(), names.end()};
}

Dims Network::shape(const std::string& blob) const {
  const Model& model = state_->model;
  const std::vector<Value>& values = model.graph.values;
  if (std::ranges::count(model.input_names(), blob) > 0)
    return std::ranges::find(values, blob, &Value::name)->shape.sizes();
  const auto last = std::ranges::find(values.rbegin(), values.rend(), blob, &Value::name);
  Require(last != values.rend(), "the net has no blob ", Quoted(blob));
  return last->shape.sizes();
}

struct Session::State {
  static Context ContextFor(const Network::State& network) {
    DeviceOptions device = api::DeviceOptionsOf(network.options);
    if (network.int8) {  // Reuse the network's calibration, whose file may be gone.
      device.precision = Precision::kFloat32;
      device.calibrations.clear();
    }
    Context context = Context::Create(device);
    context.int8 = network.int8;
    context.device->shared_copies = network.copies;
    return context;
  }

  explicit State(std::shared_ptr<const Network::State> shared)
      : network(std::move(shared)),
        net(network->definition, ContextFor(*network),
            {.backward = false, .keep = network->options.keep, .lender = &network->model}),
        missing(network->model.input_names()) {
    net.FollowCalibration();
  }

  std::shared_ptr<const Network::State> network;
  Net net;
  std::vector<std::string> missing;  // The inputs that have not been set yet.
  std::map<std::string, const float*> bound;
  bool has_run = false;
};

Session::Session(const Network& network) : state_(std::make_unique<State>(network.state_)) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

void Session::Set(const std::string& input, std::span<const float> values, const Dims& shape) {
  api::SetInput(state_->net, input, values, shape);
  state_->bound.erase(input);
  std::erase(state_->missing, input);
}

void Session::Bind(const std::string& input, std::span<const float> buffer, const Dims& shape) {
  api::ShapedInput(state_->net, input, buffer.size(), shape);
  state_->bound[input] = buffer.data();
  std::erase(state_->missing, input);
}

void Session::Run() {
  if (!state_->missing.empty()) Fail("the input ", Quoted(state_->missing[0]), " was never set");
  // The const_cast is safe because no layer writes its bottoms.
  for (const auto& [name, buffer] : state_->bound)
    state_->net.input(name).data().BorrowHost(const_cast<float*>(buffer));
  state_->has_run = false;
  state_->net.Forward();
  state_->has_run = true;
}

Array Session::Get(const std::string& blob) const {
  const Blob& found = state_->net.blob(blob);
  Require(state_->has_run, "the blob ", Quoted(blob), " has no values until a Run succeeds");
  return api::ArrayOf(found);
}

}  // namespace crema
