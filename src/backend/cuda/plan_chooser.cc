#include "backend/cuda/plan_chooser.h"

#include <cmath>
#include <cstdio>

#include "backend/cuda/cudnn/cudnn.h"

namespace crema::cuda {
namespace {

constexpr int kCandidates = 12;
constexpr int kTimedRuns = 3;
// Below this a pass takes microseconds, and building the candidates would take far longer than
// the choice could ever save. Detectors meet new shapes of this size at every call.
constexpr int64_t kLeastTimedMultiplyAdds = int64_t{1} << 24;

}  // namespace

PlanChooser::Entry& PlanChooser::Find(const ConvolutionProblem& problem) {
  const std::string key = problem.key();
  if (const auto found = entries_.find(key); found != entries_.end()) return found->second;
  device_.stream();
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
  float best = INFINITY;
  std::string report;  // DEBUG
  for (auto& plan :
       device_.cudnn().Plans(problem, device_.options(),
                             std::getenv("CAND") ? std::atoi(std::getenv("CAND")) : kCandidates)) {
    const float time = Time(*plan, operands, workspace);
    report += Text(" ", plan->name().substr(6), ":", int(time * 1000 / kTimedRuns));  // DEBUG
    if (time >= best) continue;
    best = time;
    entry.candidates.front() = std::move(plan);
  }
  if (std::getenv("TRACE")) {
    const auto& s = problem.spec;
    std::fprintf(stderr, "T p%d a%d c%d k%d h%d r%d s%d best %d:%s\n", int(problem.pass),
                 problem.accumulate, s.in_channels, s.out_channels, s.window.height.input,
                 s.window.height.kernel, s.window.height.stride, int(best * 1000 / kTimedRuns),
                 report.c_str());
  }  // DEBUG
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
