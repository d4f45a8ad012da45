#include "tests/backend/tuned_test.h"

#include "backend/pooling.h"
#include "core/check.h"

namespace crema::cpu {
namespace {

class TunedPooling : public TunedTest {
 protected:
  void Check(const Window& window) {
    const PoolingSpec spec{Between(1, 3),
                           OneOf({1, 3, 8, 20, 37, 64}),
                           window,
                           kChannelsLast,
                           Coin() ? PoolMethod::kMax : PoolMethod::kAverage,
                           Between(0, 3) > 0};
    SCOPED_TRACE(Text(spec.channels, " channels, ", window));
    CpuDevice device(AnyThreads(), true);
    PoisonScratch(device);
    const auto tuned = device.TunedPooling(spec), plain = PreparePooling(plain_, spec);
    ASSERT_TRUE(tuned);

    Values x = Random(spec.input().count());
    for (float& value : x) value = std::round(4 * value);  // Ties must go to the first tap.
    Values want = Prior(spec.output().count(), false), got = want;
    plain->Forward(x.data(), want.data());
    tuned->Forward(x.data(), got.data());
    ASSERT_TRUE(spec.method == PoolMethod::kMax ? got == want : Close(got, want));
    if (!spec.backward) return;

    const Values dy = Random(spec.output().count());
    const bool accumulate = Coin();
    got = want = Prior(spec.input().count(), accumulate);
    plain->Backward(dy.data(), {want.data(), accumulate});
    tuned->Backward(dy.data(), {got.data(), accumulate});
    ASSERT_TRUE(Close(got, want));
  }
};

TEST_P(TunedPooling, MatchesReference) {
  for (int i = 0; i < 200; ++i) {
    Window window = RandomWindow();
    window.width.output += Between(0, 1);  // Caffe rounds up, so a window may overhang.
    Check(window);
  }
}

TEST_P(TunedPooling, GlobalMatchesReference) {
  for (int i = 0; i < 20; ++i) {
    const int height = Between(1, 20), width = Between(1, 20);
    Check({.height = {height, 1, height}, .width = {width, 1, width}});
  }
}

CREMA_TEST_ON_EVERY_TARGET(TunedPooling);

}  // namespace
}  // namespace crema::cpu
