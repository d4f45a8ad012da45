#include "solvers/detection/eval_type.h"

#include <glog/logging.h>

namespace crema {

void CheckEvalType(const SolverDefinition& solver, const Net& test) {
  const std::string& type = solver.message.eval_type();
  const bool detects = !EvaluatedDetections(test).empty();
  solver.origin.WithErrorContext("", [&] {
    RequireField(type == "classification" || type == "detection", "eval_type",
                 R"(must be "classification" or "detection", not )", Quoted(type));
    RequireField(type != "detection" || detects, "eval_type",
                 R"(is "detection", but no output of a test net comes from DetectionEvaluate)");
    ParseApVersion(solver.message.ap_version(), "ap_version");
  });
  LOG_IF(WARNING, detects && type != "detection")
      << solver.origin.Where("eval_type")
      << R"(: the rows of DetectionEvaluate are only averaged; eval_type: "detection" gives the mAP)";
}

DetectionTally TallyFor(const proto::SolverParameter& settings, const Net& test) {
  return {
      settings.eval_type() == "detection" ? EvaluatedDetections(test) : std::vector<std::string>(),
      ParseApVersion(settings.ap_version(), "ap_version")};
}

}  // namespace crema
