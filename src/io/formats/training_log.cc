#include "io/formats/training_log.h"

#include <charconv>
#include <cmath>
#include <optional>
#include <utility>

#include "core/check.h"
#include "io/lists.h"

namespace crema {
namespace {

// What follows the first `marker`.
std::optional<std::string_view> After(std::string_view line, std::string_view marker) {
  const size_t at = line.find(marker);
  return at == std::string_view::npos ? std::nullopt
                                      : std::optional(line.substr(at + marker.size()));
}

template <class Number>
std::optional<Number> NumberAfter(std::string_view line, std::string_view marker) {
  const std::string_view rest = After(line, marker).value_or("");
  Number value{};
  return std::from_chars(rest.begin(), rest.end(), value).ec == std::errc() ? std::optional(value)
                                                                            : std::nullopt;
}

class LogReader {
 public:
  void Read(std::string_view line) {
    if (const auto iteration = NumberAfter<int>(line, "Iteration ")) {
      iteration_ = *iteration;
      if (const auto net = NumberAfter<int>(line, "Testing net (#"))
        test_ = *net == 0 ? "test " : Text("test #", *net, ' ');
      Add("train loss", Curve::Kind::kLoss, NumberAfter<double>(line, ", loss = "));
      Add("rate", Curve::Kind::kRate, NumberAfter<double>(line, ", lr = "));
    } else if (const auto output = After(line, "Test net output #")) {
      AddOutput(test_, *output);
    } else if (const auto own = After(line, "Train net output #")) {
      AddOutput("train ", *own);
    } else if (const auto index = NumberAfter<int>(line, "Test score #")) {
      // The oldest logs name no outputs. Their nets gave the accuracy, and then the loss.
      Add(Text(test_, "score #", *index), *index == 1 ? Curve::Kind::kLoss : Curve::Kind::kScore,
          NumberAfter<double>(line, Text("score #", *index, ": ")));
    }
  }

  std::vector<Curve> curves;

 private:
  // `output` is text such as "0: loss = 0.5 (* 1 = 0.5 loss)".
  void AddOutput(const std::string& net, std::string_view output) {
    const std::string_view rest = After(output, ": ").value_or("");
    const std::string name = net + std::string(rest.substr(0, rest.find(" = ")));
    // The curve "train loss" already holds the smoothed loss. Of an output with several values,
    // only the first is kept.
    const bool repeats = std::exchange(last_output_, name) == name && !output.starts_with("0:");
    if (name == "train loss" || repeats) return;
    Add(name, rest.ends_with(" loss)") ? Curve::Kind::kLoss : Curve::Kind::kScore,
        NumberAfter<double>(rest, " = "));
  }

  void Add(const std::string& name, Curve::Kind kind, std::optional<double> value) {
    if (!value || !std::isfinite(static_cast<float>(*value))) return;
    const auto [entry, is_new] = places_.try_emplace(name, curves.size());
    if (is_new) curves.push_back({name, kind});
    std::map<int, double>& points = curves[entry->second].points;
    points.erase(points.lower_bound(iteration_), points.end());
    points[iteration_] = *value;
  }

  std::map<std::string, size_t> places_;
  std::string test_ = "test ", last_output_;
  int iteration_ = 0;
};

}  // namespace

std::vector<Curve> ParseTrainingLog(std::string_view text) {
  LogReader reader;
  ForEachLine(text, "", [&](std::string_view line, int) { reader.Read(Trimmed(line)); });
  return std::move(reader.curves);
}

}  // namespace crema
