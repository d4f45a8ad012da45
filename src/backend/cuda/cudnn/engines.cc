#include "backend/cuda/cudnn/engines.h"

#include <algorithm>

#include "backend/cuda/cudnn/convolution_graph.h"
#include "core/check.h"
#include "core/speed_ups.h"

namespace crema::cuda {
namespace {

constexpr int64_t kMostConfigurations = 64;
constexpr size_t kLargestWorkspace = size_t{2} << 30;
constexpr size_t kMostCompiled = 2;  // Each takes about a second to build.

Descriptor EngineOf(const Descriptor& configuration) {
  return configuration.GetDescriptors(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR)
      .at(0);
}

bool CompilesAtRunTime(const Descriptor& engine) {
  const auto notes = engine.Get<cudnnBackendBehaviorNote_t>(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE,
                                                            CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
  return std::ranges::count(notes, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) > 0;
}

class EnginePlan final : public ConvolutionPlan {
 public:
  EnginePlan(cudnnHandle_t handle, Descriptor plan, const Descriptor& engine, bool fuses)
      : handle_(handle),
        plan_(std::move(plan)),
        name_(Text("cuDNN ", CompilesAtRunTime(engine) ? "compiled " : "", "engine ",
                   engine.Get<int64_t>(CUDNN_ATTR_ENGINE_GLOBAL_INDEX).at(0))),
        workspace_bytes_(plan_.Get<int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE).at(0)),
        fuses_(fuses) {}

  std::string name() const override { return name_; }
  size_t workspace_bytes() const override { return workspace_bytes_; }
  bool fuses_epilogue() const override { return fuses_; }

  void Run(const ConvolutionOperands& operands, void* workspace) const override {
    Check(cudnnBackendExecute(handle_, plan_.get(), BindOperands(operands, workspace).get()),
          "run a convolution");
  }

 private:
  cudnnHandle_t handle_;
  Descriptor plan_;
  std::string name_;
  size_t workspace_bytes_;
  bool fuses_;
};

bool IsAllowed(const Descriptor& engine, const DeviceOptions& options, bool keep_ties) {
  const auto notes = engine.Get<cudnnBackendNumericalNote_t>(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                                             CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  return std::ranges::none_of(notes, [&](cudnnBackendNumericalNote_t note) {
    switch (note) {
      case CUDNN_NUMERICAL_NOTE_TENSOR_CORE:  // For float32 values, that means TF32.
        return options.precision == Precision::kFloat32;
      case CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC:
        return options.deterministic;
      case CUDNN_NUMERICAL_NOTE_WINOGRAD:
      case CUDNN_NUMERICAL_NOTE_FFT:
        return keep_ties;
      case CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS:
      case CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION:
      case CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_13x13:
        return true;
      default:
        return false;
    }
  });
}

std::vector<Descriptor> Configurations(const PlanTarget& target, const Descriptor& graph,
                                       cudnnBackendHeurMode_t mode) {
  Descriptor heuristics(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristics.Set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
      .Set(CUDNN_ATTR_ENGINEHEUR_MODE, mode);
  if (target.description) heuristics.Set(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, *target.description);
  if (!heuristics.TryFinalize()) return {};
  return heuristics.GetDescriptors(CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                   CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, kMostConfigurations);
}

std::unique_ptr<ConvolutionPlan> TryPlan(const PlanTarget& target, const Descriptor& configuration,
                                         bool fuses) {
  Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  plan.Set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration);
  if (target.handle) plan.Set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, target.handle);
  if (target.description) plan.Set(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, *target.description);
  if (!plan.TryFinalize()) return nullptr;
  auto built = std::make_unique<EnginePlan>(target.handle, plan, EngineOf(configuration), fuses);
  return built->workspace_bytes() <= kLargestWorkspace ? std::move(built) : nullptr;
}

}  // namespace

std::vector<std::unique_ptr<ConvolutionPlan>> BuildPlans(const PlanTarget& target,
                                                         const ConvolutionProblem& problem,
                                                         const DeviceOptions& options,
                                                         size_t limit) {
  std::vector<std::unique_ptr<ConvolutionPlan>> plans;
  const std::optional<Descriptor> graph = ConvolutionGraph(problem, target.handle);
  if (!graph) return plans;
  // Compiling is worth its time only for the engines that cuDNN ranks first.
  const size_t compiled_places =
      problem.is_worth_tuning() && IsEnabled(SpeedUp::kCompiledEngines) ? kMostCompiled : 0;
  size_t place = 0;
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    for (const Descriptor& configuration : Configurations(target, *graph, mode)) {
      const Descriptor engine = EngineOf(configuration);
      if (!IsAllowed(engine, options, problem.spec.keep_ties)) continue;
      if (place++ >= compiled_places && CompilesAtRunTime(engine)) continue;
      if (auto plan = TryPlan(target, configuration, problem.has_epilogue()))
        plans.push_back(std::move(plan));
      if (plans.size() == limit) return plans;
    }
    if (!plans.empty()) break;  // The fallbacks are general, and slow.
  }
  return plans;
}

}  // namespace crema::cuda
