// The manual shows the example that is tested, and names every solver type.
#include "core/check.h"
#include "io/text_file.h"
#include "solvers/rules/update_rules.h"
#include "tests/support/expect.h"

namespace crema::testing {
namespace {

TEST(Manual, ShowsTheWholeOfTheNewActivationThatIsTested) {
  const std::string page = ReadText(CREMA_DOCS "/extending.md");
  for (const char* file : {"softsign_kernel.h", "softsign_layer.cc"})
    EXPECT_TRUE(Contains(page, ReadText(Text(CREMA_DOCS "/../examples/activation/", file))));
}

TEST(Manual, HasARowForEverySolverType) {
  const std::string page = ReadText(CREMA_DOCS "/solvers.md");
  for (const std::string& type : UpdateRule::Types()) {
    EXPECT_NE(page.find("\n| `\"" + type + "\"` |"), std::string::npos) << type;
  }
}

}  // namespace
}  // namespace crema::testing
