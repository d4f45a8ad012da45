// A steady step takes nothing from the heap.
#include <atomic>
#include <cstdlib>

#include "solvers/solver.h"
#include "tests/runtime/random_net.h"
#include "tests/support/expect.h"
#include "tests/support/nets.h"

namespace {

std::atomic<int64_t> allocations = 0;

}  // namespace

// The other forms of new call this one.
void* operator new(size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }

namespace crema::testing {
namespace {

// The first two runs may still pack weights and size the scratch.
int64_t SteadyAllocations(const Device& device, const std::function<void()>& step) {
  step();
  step();
  const int64_t before = allocations;
  const uint64_t releases = device.releases();
  step();
  return allocations - before + static_cast<int64_t>(device.releases() - releases);
}

TEST(Allocations, AreCounted) {
  const Context context = Context::Create({});
  EXPECT_GT(SteadyAllocations(*context.device, [&] { MakeNet(InputText("x", {1}), context); }), 0);
}

TEST(Allocations, InferenceMakesNone) {
  const Context context = Context::Create({});
  for (int seed = 0; seed < 100; ++seed) {
    const RandomNet drawn = RandomNet::Draw(seed, /*training=*/false);
    const auto net = MakeNet(drawn.text, context, {.backward = false});
    ASSERT_EQ(SteadyAllocations(*context.device, [&] { net->Forward(); }), 0) << drawn.text;
  }
}

TEST(Allocations, ASolversStepMakesNone) {
  const Context context = Context::Create({});
  for (int seed = 0; seed < 100; ++seed) {
    const RandomNet drawn = RandomNet::Draw(seed, /*training=*/true);
    Solver solver(SolverDefinition::Parse(Text("base_lr: 0.001 lr_policy: 'fixed' momentum: 0.9 "
                                               "snapshot_after_train: false net_param { ",
                                               drawn.text, " }")),
                  context);
    SolverObserver silent;
    ASSERT_EQ(SteadyAllocations(*context.device, [&] { solver.Step(1, silent); }), 0) << drawn.text;
  }
}

}  // namespace
}  // namespace crema::testing
