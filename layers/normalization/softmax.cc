#include "layers/normalization/softmax.h"

#include <algorithm>

#include "backend/launch.h"
#include "layers/normalization/softmax_kernel.h"

namespace crema {
namespace {

// A row that is strided, as in segmentation, or shorter than kShortRow, as in detection, does not
// fill a CPU's vectors. The two kernels here take a block of kBlockRows such rows at a time
// instead.
constexpr int64_t kShortRow = 64;
constexpr int64_t kBlockRows = 128;

// Vectorises across rows, because neighbouring rows are adjacent in memory.
template <class T>
struct SoftmaxOfStridedRows {
  AxisRows rows;
  const T* x;
  T* y;

  int64_t blocks_per_slab() const { return DivideUp(rows.inner, kBlockRows); }

  void operator()(int64_t block, SoloTeam team) const {
    const int64_t first = block % blocks_per_slab() * kBlockRows;
    const int64_t start = block / blocks_per_slab() * rows.length * rows.inner + first;
    const int64_t count = std::min(kBlockRows, rows.inner - first);
    const auto for_each_value = [&](const auto& visit) {
      for (int64_t i = 0, at = start; i < rows.length; ++i, at += rows.inner)
        ForOwn(team, 0, count, [&](int64_t row) { visit(row, at + row); });
    };
    T largest[kBlockRows], factors[kBlockRows];
    double sums[kBlockRows] = {};
    std::copy_n(x + start, count, largest);
    for_each_value([&](int64_t row, int64_t at) { largest[row] = std::max(largest[row], x[at]); });
    for_each_value(
        [&](int64_t row, int64_t at) { sums[row] += y[at] = Exp(x[at] - largest[row]); });
    for (int64_t row = 0; row < count; ++row) factors[row] = T(1 / sums[row]);
    for_each_value([&](int64_t row, int64_t at) { y[at] *= factors[row]; });
  }
};

// Computes the exponentials, which are most of the work, in one loop over the whole block.
template <class T>
struct SoftmaxOfShortRows {
  AxisRows rows;
  const T* x;
  T* y;

  void operator()(int64_t block, SoloTeam team) const {
    const int64_t length = rows.length, begin = block * kBlockRows * length;
    const int64_t end = std::min(begin + kBlockRows * length, rows.outer * length);
    for (int64_t row = begin; row < end; row += length) {
      T largest = x[row];
      for (int64_t i = row + 1; i < row + length; ++i) largest = std::max(largest, x[i]);
      ForOwn(team, row, row + length, [&](int64_t i) { y[i] = x[i] - largest; });
    }
    ForOwn(team, begin, end, [&](int64_t i) { y[i] = Exp(y[i]); });
    for (int64_t row = begin; row < end; row += length) {
      T sum = 0;
      for (int64_t i = row; i < row + length; ++i) sum += y[i];
      const T factor = 1 / sum;
      for (int64_t i = row; i < row + length; ++i) y[i] *= factor;
    }
  }
};

}  // namespace

void TakeSoftmax(Device& device, const AxisRows& rows, const Tensor& x, void* y) {
  constexpr int64_t kSweeps = 4;
  const int64_t block_cost = kSweeps * kBlockRows * rows.length;
  const bool takes_blocks = device.is_host() && device.tuned();
  VisitReal(x.dtype, [&]<class T>() {
    T* out = static_cast<T*>(y);
    if (takes_blocks && rows.inner > 1) {
      const SoftmaxOfStridedRows<T> kernel{rows, x.as<T>(), out};
      ForEachRow(device, rows.outer * kernel.blocks_per_slab(), block_cost, kernel);
    } else if (takes_blocks && rows.length < kShortRow) {
      ForEachRow(device, DivideUp(rows.outer, kBlockRows), block_cost,
                 SoftmaxOfShortRows<T>{rows, x.as<T>(), out});
    } else {
      ForEachRow(device, rows.rows(), rows.length, SoftmaxForward<T>{rows, x.as<T>(), out});
    }
  });
}

}  // namespace crema
