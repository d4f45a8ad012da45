#include "backend/cuda/plan_chooser.h"

#include <cmath>

#include "backend/cuda/cudnn/cudnn.h"

namespace crema::cuda {
namespace {

constexpr int kCandidates = 12;
constexpr int kTimedRuns = 3;
// Below this a pass takes microseconds, and building the candidates would take far longer than
// the choice could ever save. Detectors meet new shapes of this size at every call.
constexpr int64_t kLeastTimedMultiplyAdds = int64_t{1} << 24;

// A 1×1 convolution of stride 1 is a matrix product with a row for each position, and cuBLAS often
// has the faster kernel for it.
class MatrixPlan final : public ConvolutionPlan {
 public:
  static bool Solves(const ConvolutionProblem& problem) {
    const ConvolutionSpec& s = problem.spec;
    const auto is_plain = [](const WindowAxis& a) { return a == WindowAxis{a.input, a.input}; };
    return is_plain(s.window.depth) && is_plain(s.window.height) && is_plain(s.window.width) &&
           s.groups == 1 && !s.bias && !s.residual && !s.relu_slope;
  }

  MatrixPlan(Device& device, const ConvolutionProblem& problem)
      : device_(device), problem_(problem) {}

  std::string name() const override { return "cuBLAS"; }
  size_t workspace_bytes() const override { return 0; }

  void Run(const ConvolutionOperands& operands, void* /*workspace*/) const override {
    const ConvolutionSpec& s = problem_.spec;
    const int64_t rows = s.batch * s.window.outputs(), in = s.in_channels, out = s.out_channels;
    const auto into = [&](const void* data) {
      return Destination{const_cast<void*>(data), problem_.accumulate};
    };
    const auto [x, filter, y, bias, residual] = operands;
    const DType dtype = s.format.dtype;
    switch (problem_.pass) {
      case ConvolutionPass::kForward:
        return device_.Multiply({rows, out, in, {x, in}, {filter, in, true}, into(y), out, dtype});
      case ConvolutionPass::kData:
        return device_.Multiply({rows, in, out, {y, out}, {filter, in}, into(x), in, dtype});
      case ConvolutionPass::kFilter:
        return device_.Multiply({out, in, rows, {y, out, true}, {x, in}, into(filter), in, dtype});
    }
  }

 private:
  Device& device_;
  ConvolutionProblem problem_;
};

}  // namespace

PlanChooser::Entry& PlanChooser::Find(const ConvolutionProblem& problem) {
  const std::string key = problem.key();
  if (const auto found = entries_.find(key); found != entries_.end()) return found->second;
  device_.MakeCurrent();
  // A timed choice can differ between runs, and its rounding with it.
  const bool is_timed =
      !device_.options().deterministic &&
      problem.spec.output().count() * problem.spec.fan_in() >= kLeastTimedMultiplyAdds;
  return entries_[key] = {device_.cudnn().Plans(problem, device_.options(), 1), !is_timed};
}

bool PlanChooser::CanSolve(const ConvolutionProblem& problem) {
  return !Find(problem).candidates.empty();
}

const ConvolutionPlan& PlanChooser::Choose(const ConvolutionProblem& problem,
                                           ConvolutionOperands operands) {
  Entry& entry = Find(problem);
  if (entry.is_settled) return *entry.candidates.front();

  Buffer result(device_, problem.result_bytes()), workspace;
  device_.Zero(result.data(), result.bytes());
  operands.result(problem.pass) = result.data();
  device_.Synchronize();  // Nothing may run beside what is timed.
  float best = INFINITY;

  Plans plans = device_.cudnn().Plans(problem, device_.options(), kCandidates);
  if (MatrixPlan::Solves(problem)) plans.push_back(std::make_unique<MatrixPlan>(device_, problem));
  for (auto& plan : plans) {
    const float time = Time(*plan, operands, workspace);

    if (time >= best) continue;
    best = time;
    entry.candidates.front() = std::move(plan);
  }

  entry.is_settled = true;
  return *entry.candidates.front();
}

// A plan whose workspace does not fit, or that the library refuses to run, takes for ever.
float PlanChooser::Time(const ConvolutionPlan& plan, const ConvolutionOperands& operands,
                        Buffer& workspace) {
  try {
    plan.Run(operands, workspace.Reserve(device_, plan.workspace_bytes()));
  } catch (const Error&) {
    return INFINITY;
  }
  const Event start = MakeEvent(cudaEventDefault), end = MakeEvent(cudaEventDefault);
  Record(start, device_.stream());
  for (int run = 0; run < kTimedRuns; ++run) plan.Run(operands, workspace.data());
  Record(end, device_.stream());
  AwaitOnHost(end);
  float milliseconds = 0;
  Check(cudaEventElapsedTime(&milliseconds, start.get(), end.get()), "time a convolution");
  return milliseconds;
}

}  // namespace crema::cuda
