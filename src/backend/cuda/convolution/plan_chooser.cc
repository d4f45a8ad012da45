#include "backend/cuda/convolution/plan_chooser.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>

#include "backend/cuda/convolution/own_plans.h"
#include "backend/cuda/cudnn/cudnn.h"

namespace crema::cuda {
namespace {

constexpr int kCandidates = 12;
constexpr int kTimedRuns = 3;
// Fills the operands for timing. Repeating this byte gives a small normal number in every type.
// Zeros would run faster than real data.
constexpr int kSampleByte = 0x3c;

const char* LogPath() { return std::getenv("CREMA_CUDNN_LOG"); }

}  // namespace

PlanChooser::PlanChooser(CudaDevice& device) : device_(device) {
  if (LogPath()) Log("device\t" + device.cudnn().DescribeGpu());
}

void PlanChooser::Log(const std::string& line) const {
  if (!LogPath()) return;
  std::ofstream log(LogPath(), std::ios::app);
  Require(!(log << line + '\n').flush().fail(), "CREMA_CUDNN_LOG: cannot write ", LogPath());
}

const ConvolutionPlan* PlanChooser::Choose(const ConvolutionProblem& problem) {
  const std::string key = problem.key();
  if (const auto found = choices_.find(key); found != choices_.end()) return found->second.get();
  device_.MakeCurrent();
  // A timed choice can differ between runs, and its rounding with it.
  const bool is_timed = problem.is_worth_tuning() && !device_.options().deterministic;
  Plans plans = Candidates(problem, /*all=*/is_timed);
  const size_t best = plans.size() > 1 ? Fastest(problem, plans) : 0;
  return (choices_[key] = plans.empty() ? nullptr : std::move(plans[best])).get();
}

PlanChooser::Plans PlanChooser::Candidates(const ConvolutionProblem& problem, bool all) {
  Plans plans = device_.cudnn().Plans(problem, device_.options(), all ? kCandidates : 1);
  if (!all && !plans.empty()) return plans;
  if (auto product = MakeMatrixPlan(device_, problem)) plans.push_back(std::move(product));
  if (problem.has_epilogue()) {
    if (const auto* bare = Choose(ConvolutionProblem::Bare(problem.spec, problem.product)))
      plans.push_back(MakeUnfusedPlan(device_, problem, *bare));
  }
  return plans;
}

size_t PlanChooser::Fastest(const ConvolutionProblem& problem, const Plans& plans) {
  const ConvolutionSpec& spec = problem.spec;
  std::vector<Buffer> samples;
  const auto sample = [&](int64_t count, DType dtype) {
    const Buffer& buffer = samples.emplace_back(device_, count * SizeOf(dtype));
    Check(cudaMemsetAsync(buffer.data(), kSampleByte, buffer.bytes(), device_.stream()),
          "fill memory");
    return buffer.data();
  };
  const DType dtype = spec.format.dtype;
  ConvolutionOperands operands{};
  try {
    operands = {sample(spec.input().count(), dtype), sample(problem.filter_count(), dtype),
                sample(spec.output().count(), dtype),
                spec.bias ? sample(spec.out_channels, RealOf(dtype)) : nullptr,
                spec.residual ? sample(spec.output().count(), dtype) : nullptr};
  } catch (const Error&) {
    return 0;  // A net that barely fits still runs, with cuDNN's own first choice.
  }
  device_.Synchronize();  // Nothing may run beside what is timed.
  Buffer workspace;
  std::vector<float> times;
  for (const auto& plan : plans) {
    times.push_back(Time(*plan, operands, workspace));
    Log(Text(problem.key(), '\t', plan->name(), '\t', plan->workspace_bytes(), " bytes\t",
             times.back(), " ms"));
  }
  return std::ranges::min_element(times) - times.begin();
}

// Returns the milliseconds per run, or infinity if the plan's workspace does not fit or the library
// refuses to run it.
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
  return milliseconds / kTimedRuns;
}

}  // namespace crema::cuda
