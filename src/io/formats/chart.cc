#include "io/formats/chart.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "core/check.h"

namespace crema {
namespace {

constexpr double kLeft = 70, kPlotWidth = 640, kLegendWidth = 210;
constexpr double kTitleHeight = 40, kPanelHeight = 250, kPlotTop = 26, kPlotHeight = 190;
constexpr size_t kMostPoints = 1000, kMostMarkedPoints = 40, kLongestName = 26;
// Okabe and Ito's colours, which the colour-blind can tell apart.
constexpr std::array kColours = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                 "#e69f00", "#56b4e9", "#000000", "#999999"};

// The length of the well-formed UTF-8 character that begins `text`, if XML allows it, or else 0.
size_t CharacterLength(std::string_view text) {
  const auto byte = [&](size_t i) { return i < text.size() ? static_cast<uint8_t>(text[i]) : 0U; };
  if (byte(0) < 0x80) return byte(0) >= ' ' ? 1 : 0;
  const auto length = static_cast<size_t>(std::countl_one(static_cast<uint8_t>(byte(0))));
  if (length < 2 || length > 4) return 0;
  uint32_t code = byte(0) & 0x7fU >> length;
  for (size_t i = 1; i < length; ++i) {
    if (byte(i) >> 6 != 2) return 0;
    code = code << 6 | (byte(i) & 0x3f);
  }
  const bool is_shortest = code >= std::array{0x80U, 0x800U, 0x10000U}[length - 2];
  return is_shortest && code <= 0x10ffff && code >> 11 != 0x1b && code >> 1 != 0x7fff ? length : 0;
}

std::string Escaped(std::string_view text) {
  std::string escaped;
  while (!text.empty()) {
    const size_t length = CharacterLength(text);
    const bool is_markup = text[0] == '<' || text[0] == '>' || text[0] == '&';
    escaped += length == 0 ? "?"
               : is_markup ? Text("&#", int{text[0]}, ';')
                           : std::string(text.substr(0, length));
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return escaped;
}

// An axis whose ticks are round numbers that cover a range, on a linear or a logarithmic scale.
struct Scale {
  Scale(double least, double most, bool logarithmic) : is_logarithmic(logarithmic) {
    least = Warped(least);
    most = Warped(most);
    const double span =
        std::max({most - least, std::abs(most) * 1e-4, 1e-30}) + (most == 0 && least == 0);
    const double power = std::pow(10, std::floor(std::log10(span / 5))), ratio = span / 5 / power;
    step = power * (ratio > 5 ? 10 : ratio > 2 ? 5 : ratio > 1 ? 2 : 1);
    if (is_logarithmic) step = std::max(step, 1.0);
    first = std::floor(least / step + 1e-6);
    steps = std::max(1, static_cast<int>(std::ceil(most / step - 1e-6) - first));
  }

  double Warped(double value) const { return is_logarithmic ? std::log10(value) : value; }
  double Share(double value) const { return (Warped(value) / step - first) / steps; }
  double Tick(int index) const {
    return is_logarithmic ? std::pow(10, (first + index) * step) : (first + index) * step;
  }

  bool is_logarithmic;
  double step, first;
  int steps;
};

// Long curves are drawn as the means of neighbouring points.
std::vector<std::pair<double, double>> Thinned(const Curve& curve) {
  const size_t group = (curve.points.size() + kMostPoints - 1) / kMostPoints;
  std::vector<std::pair<double, double>> points;
  size_t seen = 0;
  for (const auto& [iteration, value] : curve.points) {
    if (seen % group == 0) points.emplace_back();
    const auto count = static_cast<double>(seen++ % group + 1);
    points.back().first += (iteration - points.back().first) / count;
    points.back().second += (value - points.back().second) / count;
  }
  return points;
}

class Chart {
 public:
  explicit Chart(const Scale& iterations) : iterations_(iterations) {}

  void Label(double x, double y, const char* style, std::string_view text) {
    svg_ << "<text x=\"" << x << "\" y=\"" << y << "\" " << style << '>' << Escaped(text)
         << "</text>\n";
  }

  void AddPanel(const char* heading, std::vector<const Curve*> curves) {
    if (curves.empty()) return;
    const size_t left_out = curves.size() - std::min(curves.size(), kColours.size());
    curves.resize(curves.size() - left_out);
    double least = INFINITY, most = -least;
    for (const Curve* curve : curves) {
      for (const auto& [iteration, value] : Thinned(*curve)) {
        least = std::min(least, value);
        most = std::max(most, value);
      }
    }
    const bool is_logarithmic =
        least > 0 && most > 30 * least && curves[0]->kind == Curve::Kind::kLoss;
    const Scale values(curves[0]->kind == Curve::Kind::kRate ? std::min(least, 0.0) : least, most,
                       is_logarithmic);
    Label(kLeft, bottom + kPlotTop - 9, "font-weight=\"bold\"", heading);
    DrawGrid(values);
    for (size_t i = 0; i < curves.size(); ++i) DrawCurve(*curves[i], values, i);
    if (left_out > 0)
      Label(kLeft + kPlotWidth + 16, LegendRow(curves.size()), "",
            Text("and ", left_out, " more, not drawn"));
    bottom += kPanelHeight;
  }

  std::string text() const { return svg_.str(); }
  double bottom = kTitleHeight;

 private:
  static double X(double share) { return kLeft + kPlotWidth * share; }
  double Y(double share) const { return bottom + kPlotTop + kPlotHeight * (1 - share); }
  double LegendRow(size_t index) const { return Y(1) + 10 + 20 * static_cast<double>(index); }

  void DrawGrid(const Scale& values) {
    svg_ << "<path stroke=\"#e2e2e2\" d=\"";
    for (int i = 0; i <= values.steps; ++i)
      svg_ << 'M' << X(0) << ' ' << Y(1.0 * i / values.steps) << 'H' << X(1);
    for (int i = 0; i <= iterations_.steps; ++i)
      svg_ << 'M' << X(1.0 * i / iterations_.steps) << ' ' << Y(0) << 'V' << Y(1);
    svg_ << "\"/>\n";
    for (int i = 0; i <= values.steps; ++i)
      Label(X(0) - 8, Y(1.0 * i / values.steps) + 4, "text-anchor=\"end\"", Text(values.Tick(i)));
    for (int i = 0; i <= iterations_.steps; ++i) {
      Label(X(1.0 * i / iterations_.steps), Y(0) + 17, "text-anchor=\"middle\"",
            Text(std::llround(iterations_.Tick(i))));
    }
  }

  void DrawCurve(const Curve& curve, const Scale& values, size_t index) {
    const std::vector<std::pair<double, double>> points = Thinned(curve);
    std::string line, dots;
    for (const auto& [iteration, value] : points) {
      const std::string place = Text(X(iterations_.Share(iteration)), ' ', Y(values.Share(value)));
      line += (line.empty() ? "M" : "L") + place;
      if (points.size() <= kMostMarkedPoints) dots += Text('M', place, "h0.01");
    }
    line += Text('M', X(1) + 16, ' ', LegendRow(index) - 4, "h18");
    svg_ << R"(<g fill="none" stroke-linecap="round" stroke-linejoin="round" stroke=")"
         << kColours[index] << R"("><path stroke-width="1.6" d=")" << line
         << R"("/><path stroke-width="6" d=")" << dots << "\"/></g>\n";
    Label(X(1) + 40, LegendRow(index), "",
          curve.name.size() > kLongestName ? curve.name.substr(0, kLongestName) + "…" : curve.name);
  }

  Scale iterations_;
  std::ostringstream svg_;
};

}  // namespace

std::string DrawChart(const std::vector<Curve>& curves, const std::string& title) {
  double first = INFINITY, last = -first;
  std::map<Curve::Kind, std::vector<const Curve*>> panels;
  for (const Curve& curve : curves) {
    first = std::min<double>(first, curve.points.begin()->first);
    last = std::max<double>(last, curve.points.rbegin()->first);
    panels[curve.kind].push_back(&curve);
  }
  Chart chart(Scale(first, std::max(last, first + 5), false));
  chart.Label(kLeft, 26, "font-size=\"16\"", title);
  chart.AddPanel("Loss", panels[Curve::Kind::kLoss]);
  chart.AddPanel("Accuracy and other scores", panels[Curve::Kind::kScore]);
  chart.AddPanel("Learning rate", panels[Curve::Kind::kRate]);
  chart.Label(kLeft + kPlotWidth / 2, chart.bottom + 4, "text-anchor=\"middle\"", "Iteration");
  const double width = kLeft + kPlotWidth + kLegendWidth, height = chart.bottom + 20;
  return Text(
      R"(<svg xmlns="http://www.w3.org/2000/svg" font-family="sans-serif" font-size="12" fill="#333" width=")",
      width, "\" height=\"", height, "\" viewBox=\"0 0 ", width, ' ', height,
      "\">\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n", chart.text(), "</svg>\n");
}

}  // namespace crema
