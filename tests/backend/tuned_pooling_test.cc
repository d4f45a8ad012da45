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
    PoolingSpec strided = spec;
    strided.x_stride = AnyStride(spec.channels);
    strided.y_stride = AnyStride(spec.channels);
    const auto like_x = [&](const Values& values, float gap) {
      return Spread(values, spec.channels, strided.x_stride, gap);
    };
    const auto like_y = [&](const Values& values, float gap) {
      return Spread(values, spec.channels, strided.y_stride, gap);
    };
    const auto tuned = device.TunedPooling(strided), plain = PreparePooling(plain_, spec);
    ASSERT_TRUE(tuned);

    Values x = Random(spec.input().count());
    for (float& value : x) value = std::round(4 * value);  // Ties must go to the first tap.
    Values want = Prior(spec.output().count(), false), got = like_y(want, kUntouched);
    plain->Forward(x.data(), want.data());
    tuned->Forward(like_x(x, kPoison).data(), got.data());
    want = like_y(want, kUntouched);
    ASSERT_TRUE(spec.method == PoolMethod::kMax ? got == want : Close(got, want));
    if (!spec.backward) return;

    const Values dy = Random(spec.output().count());
    const bool accumulate = Coin();
    want = Prior(spec.input().count(), accumulate);
    got = like_x(want, kUntouched);
    plain->Backward(dy.data(), {want.data(), accumulate});
    tuned->Backward(like_y(dy, kPoison).data(), {got.data(), accumulate, strided.x_stride});
    ASSERT_TRUE(Close(got, like_x(want, kUntouched)));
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
