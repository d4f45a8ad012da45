// Runs a net forward and backward on GPU 0, in each precision, and compares its outputs and every
// weight's gradient with the CPU's: compare_with_cpu DEPLOY_PROTOTXT SIZE...
//
// A deep net magnifies rounding by a factor that differs from blob to blob, so no fixed tolerance
// would do. The CPU runs once more with its weights and input jittered by the precision's rounding,
// and the GPU may be off by a few times what that changes.
#include <cmath>
#include <iostream>
#include <map>

#include "io/proto/definitions.h"
#include "tests/support/nets.h"

namespace crema::testing {
namespace {

constexpr double kAllowance = 6;

using Results = std::map<std::string, Values>;

Values Jittered(Values values, double jitter, uint64_t seed) {
  const Values noise = RandomValues(std::ssize(values), ~seed);
  for (size_t i = 0; i < values.size(); ++i) values[i] *= 1 + jitter * noise[i];
  return values;
}

// Filters keep the signal's size. Scales and biases are positive, which keeps most rectifiers open
// and so the net far from chaos.
Values StartingWeights(const Shape& shape, uint64_t seed) {
  if (shape.num_axes() < 2) return RandomValues(shape.count(), seed, 0.5, 1);
  const double bound = std::sqrt(3.0 / static_cast<double>(shape.count(1)));
  return RandomValues(shape.count(), seed, -bound, bound);
}

Results Run(const NetDefinition& definition, const Shape& shape, const DeviceOptions& options,
            double jitter) {
  Context context = Context::Create(options);
  context.seed = 1;
  Net net(definition, context, {.backward = true});
  Blob& input = net.input(net.model().input_names().at(0));
  input.Reshape(shape);
  uint64_t seed = 1;
  input.SetData(Jittered(RandomValues(shape.count(), seed), jitter, seed));
  for (const Weight& weight : net.model().weights) {
    if (!weight.learned) continue;
    ++seed;
    weight.blob->SetData(Jittered(StartingWeights(weight.blob->shape(), seed), jitter, seed));
  }
  net.Forward();
  Results results;
  for (const Net::Output& output : net.outputs()) {
    results["output " + output.name] = output.blob.GetData();
    net.blob(output.name).SetDiff(RandomValues(output.blob.count(), ++seed, -1000, 1000));
  }
  net.Backward();
  for (const Weight& weight : net.model().weights) {
    const std::string& layer = net.model().layers[weight.owner].name;
    if (weight.learned)
      std::ranges::copy(weight.blob->GetDiff(),
                        std::back_inserter(results["gradient of " + layer]));
  }
  return results;
}

// ‖got - want‖ / ‖want‖
double Distance(const Values& got, const Values& want) {
  double error = 0, size = 0;
  for (size_t i = 0; i < want.size(); ++i) {
    error += std::pow(got[i] - want[i], 2);
    size += std::pow(want[i], 2);
  }
  return std::sqrt(error / size);
}

bool Compare(const NetDefinition& definition, const Shape& shape) {
  const Results want = Run(definition, shape, {}, 0);
  std::string summary;
  bool agrees = true;
  // Float32's figure is that of long sums and of Winograd's method, not of one rounding.
  for (const auto& [precision, rounding] : {std::pair{"bf16", 0x1p-8}, {"fp32", 0x1p-17}}) {
    const Results got =
        Run(definition, shape, {.gpu = 0, .precision = ParsePrecision(precision)}, 0);
    const Results jittered = Run(definition, shape, {}, rounding);
    double worst = 0;
    for (const auto& [name, values] : want) {
      const double error = Distance(got.at(name), values);
      const double allowed = kAllowance * (Distance(jittered.at(name), values) + rounding);
      const bool holds = error <= allowed;
      std::cout << (holds ? "ok   " : "FAIL ") << precision << ' ' << name << ": error " << error
                << " of " << allowed << " allowed" << std::endl;
      agrees &= holds;
      worst = std::max(worst, error / allowed);
    }
    summary += Text(precision, " uses ", std::round(100 * worst), "% of its allowance; ");
  }
  std::cout << summary << want.size() << " arrays\n";
  return agrees;
}

}  // namespace
}  // namespace crema::testing

int main(int count, char** arguments) {
  using namespace crema;
  try {
    Require(count > 2, "usage: compare_with_cpu DEPLOY_PROTOTXT SIZE...");
    NetDefinition definition = NetDefinition::Read(arguments[1]);
    definition.message.mutable_state()->set_phase(proto::TRAIN);
    definition.message.set_force_backward(true);
    Shape shape;
    for (int i = 2; i < count; ++i) shape = shape.Append(std::stoi(arguments[i]));
    return testing::Compare(definition, shape) ? EXIT_SUCCESS : EXIT_FAILURE;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
