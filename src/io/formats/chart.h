#pragma once

#include <string>
#include <vector>

#include "io/formats/training_log.h"

namespace crema {

// Returns an SVG with a panel for each kind of curve. The panels share the axis of iterations.
std::string DrawChart(const std::vector<Curve>& curves, const std::string& title);

}  // namespace crema
