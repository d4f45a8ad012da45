#include "backend/cpu/matrix/contraction.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "backend/cpu/matrix/copy_kernels.h"
#include "backend/cpu/matrix/product_kernels.h"
#include "backend/cpu/pointwise/stages.h"

namespace crema::cpu {
namespace {

// A block of b and a strip of a stay in the second-level cache together.
constexpr int64_t kBlockFloats = 48 << 10;
constexpr int64_t kBlockDepth = 512, kBlockColumns = 1024;
constexpr int64_t kStripRows = 8 * kTileRows;
// When b is not prepacked, blocks are shallower and so wider, and each copy serves more columns.
constexpr int64_t kPackedBlockDepth = 192;

// Rows this many floats apart fall into a few sets of the cache, so their matrix is packed.
constexpr int64_t kWideStride = 128;

// The least multiply-adds that justify a thread, an extra task, and a task with partial sums.
constexpr int64_t kLeastWork = 1 << 17, kShortTask = 1 << 19, kLongTask = 1 << 25;

// Returns the offsets to prefetch for the strip after `rows`, which has as many rows but ends by
// `limit`. The range is empty if `columns` make up too little of that memory to be worth it.
Range Following(const MatrixLayout& matrix, Range rows, int64_t limit, Range columns) {
  if (rows.end == limit || columns.size() == 0) return {};
  const int64_t reach = matrix.columns[columns.end - 1];
  const Range next{matrix.rows[rows.end - 1] + reach,
                   matrix.rows[std::min(rows.end + rows.size(), limit) - 1] + reach};
  return next.size() <= rows.size() * columns.size() * 3 / 2 ? next : Range{};
}

// Whether b needs no packing: the kernel can read it in place, and it caches well there.
bool IsNarrowAndDense(const MatrixLayout& b) {
  return b.rows.is_line() && b.rows.inner_stride() < kWideStride && b.columns.is_line() &&
         b.columns.inner_stride() == 1 && b.columns.size() % VectorLanes() == 0;
}

}  // namespace

Contraction::Contraction(CpuDevice& device, const Layouts& layouts, bool prepacked)
    : device_(device),
      pool_(device.pool()),
      layouts_(layouts),
      rows_(layouts.a.rows.size()),
      columns_(layouts.b.columns.size()),
      depth_(layouts.b.rows.size()),
      width_(PanelWidth(columns_)),
      panels_(DivideUp(columns_, width_)),
      prepacked_(prepacked),
      packs_a_(layouts.a.rows.inner_stride() == 1 &&
               layouts.a.columns.inner_stride() >= kWideStride),
      packs_b_(!prepacked && !IsNarrowAndDense(layouts.b)),
      shares_lines_(prepacked && layouts.batch > 1 && layouts.a.batch_stride < kWideStride / 2 &&
                    packed_size() <= kBlockFloats &&
                    layouts.batch * rows_ >= 4 * kStripRows * pool_.size()),
      block_depth_(prepacked ? kBlockDepth : kPackedBlockDepth) {
  const int64_t depth = DivideUp(depth_, std::max<int64_t>(1, DivideUp(depth_, block_depth_)));
  const int64_t columns = std::min(kBlockFloats / std::max<int64_t>(depth, 1), kBlockColumns);
  block_columns_ = std::clamp<int64_t>(columns / width_, 1, panels_) * width_;
  if (rows_ > 0 && columns_ > 0) ChooseParts();
}

// Tries each way to factor the thread count, and keeps the one whose largest task is quickest.
void Contraction::ChooseParts() {
  if (shares_lines_) {
    row_parts_ = DivideUp(rows_, 2 * kStripRows);
    return;
  }
  const int64_t work = rows_ * panels_ * width_ * std::max<int64_t>(depth_, 4);
  const int64_t threads = std::clamp<int64_t>(
      work / kLeastWork, 1, pool_.size() / std::gcd(pool_.size(), layouts_.batch));
  constexpr int64_t kFetchCost = 12;  // The cost of fetching one value, in multiply-adds.
  // The cost, in fetches, of taking a value from another core's cache, which no prefetch hides.
  constexpr int64_t kExchangeFetches = 6;
  int64_t best = std::numeric_limits<int64_t>::max();
  for (int64_t depth_parts = 1; depth_parts <= (prepacked_ ? 1 : threads); ++depth_parts) {
    const int64_t rest = threads / depth_parts;
    for (int64_t column_parts = 1; column_parts <= std::min(rest, panels_); ++column_parts) {
      const int64_t row_parts = std::min(rest / column_parts, rows_);
      const int64_t m = DivideUp(rows_, row_parts), k = DivideUp(depth_, depth_parts);
      const int64_t n = DivideUp(panels_, column_parts) * width_;
      // The adjacent layers divide the pixels among the threads, so dividing the columns instead
      // moves a and c between cores.
      const int64_t exchanged = prepacked_ && column_parts > 1 ? m * (k + n) : 0;
      const int64_t fetched =
          m * k + k * n + (depth_parts > 1 ? 4 : 1) * m * n + kExchangeFetches * exchanged;
      if (const int64_t cost = m * n * k + kFetchCost * fetched; cost < best) {
        best = cost;
        row_parts_ = row_parts;
        column_parts_ = column_parts;
        depth_parts_ = depth_parts;
      }
    }
  }
  // Tasks are cut further, so that a slow core does not hold up the rest.
  if (pool_.size() == 1) return;
  if (prepacked_) {
    int64_t spare = std::min<int64_t>(work / threads / kShortTask, 8);
    // Blocks of columns come one after another anyway, so cutting between them costs nothing.
    const int64_t blocks =
        std::max<int64_t>(1, std::min(spare, columns_ / column_parts_ / block_columns_));
    column_parts_ *= blocks;
    spare /= blocks;
    row_parts_ *= std::max<int64_t>(1, std::min(spare, rows_ / row_parts_ / (2 * kStripRows)));
  } else if (depth_parts_ > 1 && rows_ * columns_ <= kBlockFloats) {
    depth_parts_ *= std::clamp<int64_t>(work / threads / kLongTask, 1, 8);
  }
}

int64_t Contraction::packed_b_size() const {
  return packs_b_ ? RoundUp(std::min(depth_, block_depth_) * block_columns_, kFloatsPerLine) : 0;
}

int64_t Contraction::thread_size(bool has_prologue) const {
  if (has_prologue) return packed_b_size() + kStripRows * OddLines(block_depth_);
  return packed_b_size() + (packs_a_ ? block_depth_ * RoundUp(kStripRows, kFloatsPerLine) : 0);
}

void Contraction::Pack(const float* b, float* packed) const {
  ParallelFor(pool_, layouts_.batch * panels_, depth_ * width_, [&](Range panels, int) {
    int64_t row_offsets[kBlockDepth], column_offsets[kBlockColumns];
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      const int64_t first = panel % panels_ * width_;
      const Range columns{first, std::min(first + width_, columns_)};
      layouts_.b.columns.List(columns, column_offsets);
      ForEachBlock({0, depth_}, kBlockDepth, 4, [&](Range depth) {
        layouts_.b.rows.List(depth, row_offsets);
        PackPanels({depth.size(), columns.size(), b + panel / panels_ * layouts_.b.batch_stride,
                    row_offsets, column_offsets, packed + (panel * depth_ + depth.begin) * width_,
                    width_, 0});
      });
    }
  });
}

void Contraction::Run(const float* a, const float* b, const Epilogue& epilogue, float* c,
                      float* workspace, Stages prologue) const {
  if (rows_ == 0 || columns_ == 0) return;
  float* const partials = workspace;
  const CpuDevice::Workspaces own = device_.ThreadScratch(thread_size(!prologue.empty()));
  const StridedIndex partial_rows = StridedIndex::Line(rows_, columns_);
  const int64_t b_stride = prepacked_ ? panels_ * depth_ * width_ : layouts_.b.batch_stride;
  const int64_t area_parts = row_parts_ * column_parts_;
  pool_.Run(layouts_.batch * depth_parts_ * area_parts, [&](int64_t index, int thread) {
    if (shares_lines_) index = index % layouts_.batch * area_parts + index / layouts_.batch;
    const int64_t slice = index / area_parts, matrix = slice / depth_parts_;
    const int64_t c_offset = matrix * layouts_.c_batch_stride;
    const bool whole = depth_parts_ == 1;
    const Task task{PartOf(rows_, index / column_parts_ % row_parts_, row_parts_),
                    PartOf(columns_, index % column_parts_, column_parts_, width_),
                    PartOf(depth_, slice % depth_parts_, depth_parts_),
                    a + matrix * layouts_.a.batch_stride,
                    b + matrix * b_stride,
                    whole ? c + c_offset : partials + slice * rows_ * columns_,
                    whole ? layouts_.c_rows : partial_rows,
                    whole ? epilogue.From(c_offset, matrix * columns_) : Epilogue{},
                    own[thread],
                    prologue,
                    matrix * depth_};
    ForEachBlock(task.columns, block_columns_, width_, [&](Range columns) {
      ForEachBlock(task.depth, block_depth_, 1,
                   [&](Range depth) { MultiplyBlock(task, columns, depth); });
    });
  });
  if (depth_parts_ > 1) AddPartials(partials, epilogue, c);
}

// Returns the panels of one block of b, and first packs them into the workspace if need be.
Contraction::Panels Contraction::PanelsOf(const Task& task, Range columns, Range depth) const {
  if (prepacked_) {
    return {task.b + columns.begin * depth_ + depth.begin * width_, width_, depth_ * width_};
  }
  if (!packs_b_) {
    const int64_t stride = layouts_.b.rows.inner_stride();
    return {task.b + depth.begin * stride + columns.begin, stride, width_};
  }
  int64_t row_offsets[kBlockDepth], column_offsets[kBlockColumns];
  layouts_.b.rows.List(depth, row_offsets);
  layouts_.b.columns.List(columns, column_offsets);
  PackPanels({depth.size(), columns.size(), task.b, row_offsets, column_offsets, task.workspace,
              width_, depth.size() * width_});
  return {task.workspace, width_, depth.size() * width_};
}

// Returns the prefetches for the next strip of rows. When b is prepacked weights, the large
// operands are a and c, which stream through a strip at a time.
PrefetchQueue Contraction::NextStrip(const Task& task, Range rows, Range columns,
                                     Range depth) const {
  const MatrixLayout c{task.c_rows, StridedIndex::Line(columns_, 1)};
  const Range next_c = Following(c, rows, task.rows.end, columns);
  PrefetchQueue prefetches;
  prefetches.Add(task.c, next_c);
  if (task.epilogue.addend != task.c) prefetches.Add(task.epilogue.addend, next_c);
  prefetches.Add(task.a, Following(layouts_.a, rows, task.rows.end, depth));
  prefetches.SpreadOver(DivideUp(columns.size(), width_) *
                        AdvancesInPanel(rows.size(), depth.size()));
  return prefetches;
}

// Returns the prefetches for the next block of the depth. When b is not prepacked, as in a filter's
// gradient, the large operands are a and b, which stream through a block at a time.
PrefetchQueue Contraction::NextBlock(const Task& task, Range columns, Range depth) const {
  PrefetchQueue prefetches;
  prefetches.Add(task.a, Following(layouts_.a.Transposed(), depth, task.depth.end, task.rows));
  prefetches.Add(task.b, Following(layouts_.b, depth, task.depth.end, columns));
  prefetches.SpreadOver(DivideUp(columns.size(), width_) *
                        AdvancesInPanel(task.rows.size(), depth.size()));
  return prefetches;
}

// Returns the prepacked panel that is multiplied after the one at `column` of this block, or null.
const float* Contraction::PanelAfter(const Task& task, int64_t column, Range columns,
                                     Range depth) const {
  const auto at = [&](int64_t j, int64_t k) { return task.b + j * depth_ + k * width_; };
  if (column + width_ < columns.end) return at(column + width_, depth.begin);
  if (depth.end < depth_) return at(columns.begin, depth.end);
  return columns.end < columns_ ? at(columns.end, 0) : nullptr;
}

void Contraction::MultiplyBlock(const Task& task, Range columns, Range depth) const {
  // Every block of the depth applies the scale. The first adds the bias and the addend, later ones
  // accumulate into c, and only the last applies the rectifier and the tail.
  Epilogue epilogue = task.epilogue;
  if (depth.begin > task.depth.begin) {
    epilogue.bias = nullptr;
    epilogue.addend = task.c;
  }
  if (depth.end < task.depth.end) epilogue = {epilogue.scale, epilogue.bias, epilogue.addend};

  const Panels b = PanelsOf(task, columns, depth);
  PrefetchQueue prefetches = prepacked_ ? PrefetchQueue() : NextBlock(task, columns, depth);
  int64_t a_rows[kStripRows], a_depth[kBlockDepth], c_rows[kStripRows];
  layouts_.a.columns.List(depth, a_depth);
  PanelProduct product{.depth = depth.size(),
                       .a = task.a,
                       .a_rows = a_rows,
                       .a_depth = a_depth,
                       .b_stride = b.row_stride,
                       .c_rows = c_rows,
                       .upcoming_count = depth.size() * width_,
                       .prefetches = &prefetches};

  // A strip of a is packed as panels of its transpose.
  const int64_t a_width = std::max(VectorLanes(), 8), a_panel = depth.size() * a_width;
  int64_t packed_rows[kStripRows], packed_depth[kBlockDepth];
  float* packed_a = task.workspace + packed_b_size();
  if (packs_a_) {
    StridedIndex{{kStripRows / a_width, a_panel}, {a_width, 1}}.List({0, kStripRows}, packed_rows);
    StridedIndex::Line(depth.size(), a_width).List({0, depth.size()}, packed_depth);
    product.a = packed_a;
    product.a_rows = packed_rows;
    product.a_depth = packed_depth;
  } else if (!task.prologue.empty()) {
    std::iota(a_depth, a_depth + depth.size(), 0);
    product.a = packed_a;
  }

  ForEachBlock(task.rows, kStripRows, packs_a_ ? kStripRows / 2 : kTileRows, [&](Range rows) {
    layouts_.a.rows.List(rows, a_rows);
    task.c_rows.List(rows, c_rows);
    if (packs_a_) {
      PackPanels({depth.size(), rows.size(), task.a, a_depth, a_rows, packed_a, a_width, a_panel});
    } else if (!task.prologue.empty()) {
      ApplyPrologue(task, depth, {a_rows, a_rows + rows.size()}, packed_a);
    }
    if (prepacked_) prefetches = NextStrip(task, rows, columns, depth);
    product.rows = rows.size();
    product.b = b.data;
    for (int64_t column = columns.begin; column < columns.end; column += width_) {
      product.columns = std::min(width_, columns.end - column);
      product.c = task.c + column;
      product.epilogue = epilogue.From(column, column);
      // Weights come from main memory the first time that they are used.
      const bool cold = prepacked_ && rows.begin == task.rows.begin;
      product.upcoming = cold ? PanelAfter(task, column, columns, depth) : nullptr;
      MultiplyPanel(product);
      product.b += b.panel_stride;
    }
    if (epilogue.tail) ApplyTail(task, columns, {c_rows, c_rows + rows.size()});
  });
}

// Applies the prologue to a strip of a, writing to `copy`, and points `offsets` at the copy's rows.
void Contraction::ApplyPrologue(const Task& task, Range depth, std::span<int64_t> offsets,
                                float* copy) const {
  const int64_t step = layouts_.a.rows.inner_stride(), stride = OddLines(depth.size());
  const Range channels{task.first_channel + depth.begin, task.first_channel + depth.end};
  ForEachEvenRun(offsets, step, [&](Range rows) {
    ApplyToBlock(task.prologue, {},
                 {rows, channels, task.a + offsets[rows.begin] + depth.begin, step,
                  copy + rows.begin * stride, stride});
  });
  StridedIndex::Line(std::ssize(offsets), stride).List({0, std::ssize(offsets)}, offsets.data());
}

void Contraction::ApplyTail(const Task& task, Range columns,
                            std::span<const int64_t> offsets) const {
  const Tail& tail = *task.epilogue.tail;
  ForEachEvenRun(offsets, tail.stride(), [&](Range rows) {
    tail.Apply(task.c + offsets[rows.begin] + columns.begin, rows.size(), columns.size());
  });
}

void Contraction::AddPartials(const float* partials, const Epilogue& epilogue, float* c) const {
  const int64_t area = rows_ * columns_;
  ParallelFor(pool_, layouts_.batch * rows_, depth_parts_ * columns_, [&](Range range, int) {
    for (int64_t index = range.begin; index < range.end; ++index) {
      const int64_t matrix = index / rows_, row = index % rows_;
      const int64_t offset = matrix * layouts_.c_batch_stride + layouts_.c_rows[row];
      SumRows(partials + matrix * depth_parts_ * area + row * columns_, depth_parts_, columns_,
              area, epilogue.From(offset, matrix * columns_), c + offset);
    }
  });
}

}  // namespace crema::cpu
