#include "runtime/reports/average_precision.h"

#include <algorithm>

#include "proto/layer.pb.h"

namespace crema {
namespace {

// A row of DetectionEvaluate's top is either (-1, class, number of objects, -1, -1) or (image,
// class, score, true positive, false positive).
constexpr size_t kEvaluationRow = 5;

struct ClassTally {
  struct Detection {
    float score;
    bool is_right;
  };

  double AveragePrecision(ApVersion version) {
    if (objects == 0) return 0;
    // Only a true positive raises the recall, so a precision is recorded at each of those.
    std::ranges::stable_sort(detections, std::greater{}, &Detection::score);
    std::vector<double> precisions;
    for (size_t i = 0; i < detections.size(); ++i) {
      if (detections[i].is_right)
        precisions.push_back(static_cast<double>(precisions.size() + 1) /
                             static_cast<double>(i + 1));
    }
    const int64_t found = std::ssize(precisions);
    for (int64_t i = found - 2; i >= 0 && version != ApVersion::kIntegral; --i)
      precisions[i] = std::max(precisions[i], precisions[i + 1]);
    double sum = 0;
    if (version != ApVersion::k11Point) {
      for (const double precision : precisions) sum += precision;
      return sum / static_cast<double>(objects);
    }
    for (int64_t tenths = 0; tenths <= 10; ++tenths) {
      const int64_t needed = std::max<int64_t>(1, (tenths * objects + 9) / 10);
      if (needed <= found) sum += precisions[needed - 1];
    }
    return sum / 11;
  }

  int64_t objects = 0;
  std::vector<Detection> detections;
};

}  // namespace

ApVersion ParseApVersion(const std::string& name, std::string_view field) {
  if (name == "11point") return ApVersion::k11Point;
  if (name == "MaxIntegral") return ApVersion::kMaxIntegral;
  RequireField(name == "Integral", field, R"(must be "11point", "MaxIntegral" or "Integral", not )",
               Quoted(name));
  return ApVersion::kIntegral;
}

std::vector<std::string> EvaluatedDetections(const Net& net) {
  const Model& model = net.model();
  std::vector<std::string> names;
  for (const Node& node : model.graph.nodes) {
    if (model.layers[node.layer].settings->type() != "DetectionEvaluate") continue;
    const Value& top = model.graph.values[node.tops[0]];
    if (top.is_output) names.push_back(top.name);
  }
  return names;
}

DetectionTally::DetectionTally(const std::vector<std::string>& outputs, ApVersion version)
    : version_(version) {
  for (const std::string& name : outputs) rows_[name];
}

void DetectionTally::Add(const std::vector<Score>& scores) {
  for (const Score& score : scores) {
    const auto found = rows_.find(score.name);
    if (found != rows_.end()) found->second.push_back(static_cast<float>(score.value));
  }
}

void DetectionTally::Gather(Group& group) {
  for (auto& [name, rows] : rows_) {
    std::string all;
    const std::string_view own(reinterpret_cast<const char*>(rows.data()),
                               rows.size() * sizeof(float));
    for (const std::string& part : group.Gather(std::string(own))) all += part;
    rows.resize(all.size() / sizeof(float));
    std::ranges::copy(all, reinterpret_cast<char*>(rows.data()));
  }
}

void DetectionTally::Summarize(Evaluation& result, Group* group) {
  if (group) Gather(*group);
  std::erase_if(result.scores, [&](const Score& score) { return rows_.contains(score.name); });
  for (const auto& [name, rows] : rows_) {
    std::map<int, ClassTally> classes;
    for (size_t first = 0; first < rows.size(); first += kEvaluationRow) {
      const float* row = &rows[first];
      ClassTally& tally = classes[static_cast<int>(row[1])];
      if (row[0] < 0) {
        tally.objects += static_cast<int64_t>(row[2]);
      } else if (row[3] != 0 || row[4] != 0) {
        tally.detections.push_back({row[2], row[3] != 0});
      }
    }
    // As in SSD, a class with no objects counts as 0.
    Score mean{name, 0, 0};
    for (auto& [label, tally] : classes) {
      mean.classes.push_back({label, tally.AveragePrecision(version_), !tally.detections.empty()});
      mean.value += mean.classes.back().precision / static_cast<double>(classes.size());
    }
    result.scores.insert(std::ranges::upper_bound(result.scores, name, {}, &Score::name), mean);
  }
}

}  // namespace crema
