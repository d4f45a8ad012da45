// Assertions on arrays, errors and warnings. Use them in EXPECT_TRUE.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

namespace crema::testing {

// Whether every |got - want| is within tolerance·max(least_scale, the largest |want|).
::testing::AssertionResult Close(const std::vector<double>& got, const std::vector<double>& want,
                                 double tolerance = 1e-5, double least_scale = 1);

::testing::AssertionResult Contains(const std::string& text, const std::string& part);

// Returns the message of the Error that `body` throws, or "no error".
std::string ErrorOf(const std::function<void()>& body);

// Returns the warnings that `body` logs, one on each line.
std::string WarningsOf(const std::function<void()>& body);

}  // namespace crema::testing
