#include "solvers/rate_schedule.h"

#include <algorithm>
#include <cfloat>
#include <climits>
#include <cmath>
#include <map>
#include <numbers>

#include "core/check.h"
#include "core/suggest.h"
#include "proto/solver.pb.h"

namespace crema {
namespace {

// Maps each lr_policy to the function that gives its factor for base_lr.
using Policies = std::map<std::string, std::function<double(int iteration, int steps)>>;

Policies PoliciesFor(const proto::SolverParameter& settings) {
  const double gamma = settings.gamma(), power = settings.power();
  const double stepsize = settings.stepsize(), max_iter = std::max(settings.max_iter(), 1);
  const int warmup = FieldInRange("warmup_iter", settings.warmup_iter(), 0, INT_MAX);
  const double lowest = settings.min_lr() > 0 ? settings.min_lr() / double{settings.base_lr()} : 0;
  const auto cosine = [=](int t, int) {
    const double progress = std::min(1.0, (t - warmup) / std::max(1.0, max_iter - warmup));
    return std::lerp(lowest, 1.0, (1 + std::cos(std::numbers::pi * progress)) / 2);
  };
  const auto stepped = [=](int, int steps) { return std::pow(gamma, steps); };
  return {
      {"fixed", [](int, int) { return 1.0; }},
      {"cosine", cosine},
      {"step", stepped},
      {"multistep", stepped},
      {"plateau", stepped},
      {"exp", [=](int t, int) { return std::pow(gamma, t); }},
      {"inv", [=](int t, int) { return std::pow(1 + gamma * t, -power); }},
      {"poly",
       [=](int t, int) {
         return lowest + (1 - lowest) * std::pow(std::max(0.0, 1 - t / max_iter), power);
       }},
      {"sigmoid", [=](int t, int) { return 1 / (1 + std::exp(-gamma * (t - stepsize))); }},
  };
}

}  // namespace

bool RateSchedule::IsKnown(const std::string& policy) { return PoliciesFor({}).contains(policy); }

RateSchedule::RateSchedule(const proto::SolverParameter& settings) : settings_(settings) {
  const Policies policies = PoliciesFor(settings);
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
  FieldInRange("min_lr", settings.min_lr(), 0, settings.base_lr());
  FieldInRange("warmup_start_lr", settings.warmup_start_lr(), 0, FLT_MAX);
  FieldInRange("rampup_lr", settings.rampup_lr(), 0, FLT_MAX);
  FieldInRange("rampup_interval", settings.rampup_interval(), 0, INT_MAX);
  RequireField(settings.rampup_interval() == 0 || settings.warmup_iter() == 0, "rampup_interval",
               "cannot stand beside warmup_iter");
  RequireField(policy != "plateau" || !settings.plateau_winsize().empty(), "lr_policy",
               "\"plateau\" needs a plateau_winsize for each step");
  for (const int window : settings.plateau_winsize())
    FieldInRange("plateau_winsize", window, 1, INT_MAX);
  RequireField(policy != "step" || settings.stepsize() > 0, "stepsize", "must be positive, not ",
               settings.stepsize());
}

double RateSchedule::Rate(int iteration) const {
  if (iteration < settings_.warmup_iter()) {
    return std::lerp(double{settings_.warmup_start_lr()}, double{settings_.base_lr()},
                     static_cast<double>(iteration) / settings_.warmup_iter());
  }
  if (iteration < settings_.rampup_interval()) {
    const double progress = static_cast<double>(iteration) / settings_.rampup_interval();
    return std::lerp(double{settings_.rampup_lr()}, double{settings_.base_lr()},
                     progress * progress);
  }
  const double rate = settings_.base_lr() * factor_(iteration, Steps(iteration));
  return settings_.has_min_lr() ? std::max<double>(rate, settings_.min_lr()) : rate;
}

bool RateSchedule::follows_loss() const { return settings_.lr_policy() == "plateau"; }

int RateSchedule::Steps(int iteration) const {
  if (settings_.lr_policy() == "step") return iteration / settings_.stepsize();
  if (follows_loss()) return plateau.Steps(iteration);
  if (settings_.lr_policy() != "multistep") return 0;
  // As in Caffe, the stepvalues take effect in the order written, and at most one per iteration.
  int steps = 0;
  int64_t taken_at = -1;
  for (const int value : settings_.stepvalue()) {
    taken_at = std::max<int64_t>(value, taken_at + 1);
    steps += taken_at <= iteration;
  }
  return steps;
}

}  // namespace crema
