#include "solvers/rate_schedule.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/check.h"
#include "core/suggest.h"
#include "proto/solver.pb.h"

namespace crema {

RateSchedule::RateSchedule(const proto::SolverParameter& settings) : settings_(settings) {
  const double gamma = settings.gamma(), power = settings.power();
  const double stepsize = settings.stepsize(), max_iter = std::max(settings.max_iter(), 1);
  const auto stepped = [=](int, int steps) { return std::pow(gamma, steps); };
  const std::map<std::string, decltype(factor_)> policies = {
      {"fixed", [](int, int) { return 1.0; }},
      {"step", stepped},
      {"multistep", stepped},
      {"exp", [=](int t, int) { return std::pow(gamma, t); }},
      {"inv", [=](int t, int) { return std::pow(1 + gamma * t, -power); }},
      {"poly", [=](int t, int) { return std::pow(std::max(0.0, 1 - t / max_iter), power); }},
      {"sigmoid", [=](int t, int) { return 1 / (1 + std::exp(-gamma * (t - stepsize))); }},
  };

  const std::string& policy = settings.lr_policy();
  RequireField(!policy.empty(), "lr_policy", "is missing; \"fixed\" keeps base_lr throughout");
  const auto found = policies.find(policy);
  if (found == policies.end()) {
    std::vector<std::string> names;
    names.reserve(policies.size());
    for (const auto& [name, factor] : policies) names.push_back(name);
    FailField("lr_policy", Quoted(policy), " is unknown", Suggestion(policy, names));
  }
  factor_ = found->second;
  RequireField(settings.base_lr() >= 0 && std::isfinite(settings.base_lr()), "base_lr",
               "must be 0 or more, not ", settings.base_lr());
  RequireField(policy != "step" || stepsize > 0, "stepsize", "must be positive, not ", stepsize);
}

double RateSchedule::Rate(int iteration) const {
  return settings_.base_lr() * factor_(iteration, Steps(iteration));
}

int RateSchedule::Steps(int iteration) const {
  if (settings_.lr_policy() == "step") return iteration / settings_.stepsize();
  if (settings_.lr_policy() != "multistep") return 0;
  // Caffe takes the values in the order written, and at most one in an iteration.
  int steps = 0;
  int64_t taken_at = -1;
  for (const int value : settings_.stepvalue()) {
    taken_at = std::max<int64_t>(value, taken_at + 1);
    steps += taken_at <= iteration;
  }
  return steps;
}

}  // namespace crema
