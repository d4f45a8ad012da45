#include "tests/backend/tuned_test.h"

#include "backend/convert.h"
#include "core/check.h"

namespace crema::cpu {
namespace {

class TunedMatrices : public TunedTest {
 protected:
  // Sets the view's strides, with gaps between the rows, and returns its values.
  Values RandomOperand(MatrixView& view, int64_t rows, int64_t columns, int64_t batch) {
    if (view.transposed) std::swap(rows, columns);
    view.stride = columns + OneOf({0, 0, 3, 128});
    view.batch_stride = rows * view.stride;
    return Random(batch * view.batch_stride - (view.stride - columns));
  }

  void Check(int64_t rows, int64_t columns, int64_t depth, int64_t batch) {
    for (const int form : {0, 1, 2, 3}) {
      SCOPED_TRACE(Text(batch, " of ", rows, "x", columns, "x", depth, ", form ", form));
      MatrixProduct product{rows, columns, depth};
      product.a.transposed = form & 1;
      product.b.transposed = form & 2;
      const Values a = RandomOperand(product.a, rows, depth, batch);
      const Values b = RandomOperand(product.b, depth, columns, batch);
      product.a.data = a.data();
      product.b.data = b.data();
      product.dtype = product.c_dtype = DType::kFloat32;
      product.batch = batch;
      product.c.accumulate = Coin();
      product.c_stride = columns + (product.c.accumulate ? 2 : 0);
      product.c_batch_stride = rows * product.c_stride;

      Values want = Prior(batch * product.c_batch_stride, product.c.accumulate), got = want;
      product.c.data = want.data();
      plain_.Multiply(product);
      product.c.data = got.data();
      CpuDevice device(AnyThreads(), true);
      WeightCache cache;
      if (Coin()) product.b_copy = {&cache, 1, "b"};
      const Values prior = got;
      for (int run = 0; run < 2; ++run) {  // The second reads the copy, or goes the other way.
        std::ranges::copy(prior, got.begin());
        device.Multiply(product);
        ASSERT_TRUE(Close(got, want));
      }
    }
  }
};

TEST_P(TunedMatrices, SmallProductsMatchBlas) {
  for (int i = 0; i < 60; ++i) {
    const int rows = Between(1, 30), columns = Between(1, 70), depth = Between(1, 40);
    Check(rows, columns, depth, OneOf({1, 1, 3}));
  }
}

TEST_P(TunedMatrices, ProductsOfManyBlocksMatchBlas) {
  Check(64, 500, 800, 1);
  Check(1, 301, 2051, 1);
  Check(301, 1100, 9, 1);
  Check(21, 19, 9001, 2);
}

TEST_P(TunedMatrices, ConvertsBetweenLayouts) {
  for (int i = 0; i < 60; ++i) {
    const Shape shape{Between(1, 3), OneOf({1, 3, 4, 37, 130}), Between(1, 50), Between(1, 9)};
    Values from = Random(shape.count());
    const bool planar = Coin(), accumulate = Coin();
    const Tensor tensor{from.data(), shape, DType::kFloat32,
                        planar ? Layout::kNchw : Layout::kChannelsLast};
    const Format format = planar ? kChannelsLast : Format{};
    Values want = Prior(shape.count(), accumulate), got = want;
    CpuDevice device(AnyThreads(), true);
    Convert(plain_, tensor, format, {want.data(), accumulate});
    Convert(device, tensor, format, {got.data(), accumulate});
    ASSERT_EQ(got, want) << shape;
  }
}

CREMA_TEST_ON_EVERY_TARGET(TunedMatrices);

}  // namespace
}  // namespace crema::cpu
