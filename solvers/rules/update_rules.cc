#include "solvers/rules/update_rules.h"

#include <cfloat>
#include <map>

#include "backend/launch.h"
#include "core/check.h"
#include "core/suggest.h"
#include "proto/solver.pb.h"
#include "solvers/rules/ada_delta_kernel.h"
#include "solvers/rules/adam_kernel.h"
#include "solvers/rules/barzilai_borwein_kernel.h"
#include "solvers/rules/nesterov_kernel.h"
#include "solvers/rules/rms_prop_kernel.h"
#include "solvers/rules/sgd_kernel.h"

namespace crema {
namespace {

using Settings = proto::SolverParameter;

float Finite(const char* field, float value) {
  RequireField(std::isfinite(value), field, "must be finite, not ", value);
  return value;
}

float Positive(const char* field, float value) {
  RequireField(value > 0, field, "must be positive, not ", value);
  return value;
}

// Checks the decay of a moving average. At 1, the average would ignore every gradient.
float Decay(const char* field, float value) {
  RequireField(value >= 0 && value < 1, field, "must be at least 0 and below 1, not ", value);
  return value;
}

void RequireNoMomentum(const Settings& s) {
  RequireField(s.momentum() == 0, "momentum", "cannot be used with ", s.type());
}

// AdamW's weight_decay shrinks the weights directly, and stays out of the gradient.
Regularizer RegularizerOf(const Settings& s) {
  const std::string& penalty = s.regularization_type();
  RequireField(penalty == "L1" || penalty == "L2", "regularization_type",
               "must be \"L1\" or \"L2\", not ", Quoted(penalty));
  const bool shrinks = s.type() == "AdamW";
  RequireField(!shrinks || penalty == "L2", "regularization_type",
               "cannot be \"L1\" with AdamW; use l1_decay");
  Regularizer regularizer{
      .l1 = Finite("l1_decay", s.l1_decay()),
      .l2 = Finite("l2_decay", s.l2_decay()),
      .limit = s.has_clip_value() ? Positive("clip_value", s.clip_value()) : INFINITY};
  (shrinks           ? regularizer.shrinkage
   : penalty == "L1" ? regularizer.l1
                     : regularizer.l2) += Finite("weight_decay", s.weight_decay());
  return regularizer;
}

template <class Rule>
UpdateRule Use(const Settings& settings, const Rule& rule) {
  return {Rule::kHistory, [rule, regularizer = RegularizerOf(settings)](const UpdateTarget& t) {
            VisitReal(t.dtype, [&]<class T>() {
              const auto* segments = static_cast<const Segment<T>*>(t.segments);
              ForEachRow(t.device, t.segment_count, Segment<T>::kMaxSize,
                         ApplyRule<Rule, T>{rule, segments, t.state, regularizer});
            });
          }};
}

UpdateRule UseRmsProp(const Settings& s, double kept, double added) {
  RequireNoMomentum(s);
  const float delta = Positive("delta", s.delta());
  return Use(s, RmsProp{kept, added, s.delta_in_root() ? delta : 0, s.delta_in_root() ? 0 : delta});
}

UpdateRule UseAdam(const Settings& s, float momentum, bool corrects_delta) {
  return Use(s, Adam{Decay("momentum", momentum), Decay("momentum2", s.momentum2()),
                     Positive("delta", s.delta()), corrects_delta});
}

UpdateRule UseBarzilaiBorwein(const Settings& s) {
  RequireNoMomentum(s);
  const double max_step = s.has_max_step() ? Positive("max_step", s.max_step()) : DBL_MAX;
  return {2, [max_step, regularizer = RegularizerOf(s),
              descent = Use(s, Descent{})](const UpdateTarget& t) {
            VisitReal(t.dtype, [&]<class T>() {
              const auto* segments = static_cast<const Segment<T>*>(t.segments);
              ForEachRow(t.device, t.segment_count, Segment<T>::kMaxSize,
                         MeasureSecants<T>{segments, t.state, regularizer, t.sums});
            });
            ForEachRow(t.device, 1, t.segment_count,
                       ChooseSecantRate{t.state, t.sums, t.segment_count, max_step});
            descent.apply(t);
          }};
}

const std::map<std::string, UpdateRule (*)(const Settings&)>& Rules() {
  static const std::map<std::string, UpdateRule (*)(const Settings&)> rules = {
      {"SGD", [](const Settings& s) { return Use(s, Sgd{Finite("momentum", s.momentum())}); }},
      {"Nesterov",
       [](const Settings& s) { return Use(s, Nesterov{Finite("momentum", s.momentum())}); }},
      {"AdaGrad", [](const Settings& s) { return UseRmsProp(s, 1, 1); }},
      {"RMSProp",
       [](const Settings& s) {
         return UseRmsProp(s, Decay("rms_decay", s.rms_decay()), 1.0 - s.rms_decay());
       }},
      {"AdaDelta",
       [](const Settings& s) {
         return Use(s, AdaDelta{Decay("momentum", s.momentum()), Positive("delta", s.delta())});
       }},
      {"Adam", [](const Settings& s) { return UseAdam(s, s.momentum(), false); }},
      {"AdamW",
       [](const Settings& s) { return UseAdam(s, s.has_momentum() ? s.momentum() : 0.9f, true); }},
      {"BarzilaiBorwein", UseBarzilaiBorwein}};
  return rules;
}

}  // namespace

UpdateRule UpdateRule::From(const Settings& settings) {
  const auto found = Rules().find(settings.type());
  if (found != Rules().end()) return found->second(settings);
  FailField("type", Quoted(settings.type()), " is unknown", Suggestion(settings.type(), Types()));
}

UpdateRule UpdateRule::PlainDescent(const Settings& settings) { return Use(settings, Descent{}); }

std::vector<std::string> UpdateRule::Types() {
  std::vector<std::string> types;
  for (const auto& [type, make] : Rules()) types.push_back(type);
  return types;
}

}  // namespace crema
