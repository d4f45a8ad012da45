#include "backend/cpu/matrix/contraction.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "backend/cpu/matrix/copy_kernels.h"
#include "backend/cpu/matrix/product_kernels.h"

namespace crema::cpu {
namespace {

// A block of b and a strip of a stay in the second-level cache together.
const int64_t kBlockFloats = 48 << 10;
constexpr int64_t kBlockDepth = 512, kBlockColumns = 1024;
constexpr int64_t kStripRows = 8 * kTileRows;
// Operands that are packed on the way are cut shallower, so that each copy serves more columns.
const int64_t kPackedBlockDepth = 192;

// Multiply-adds: less than the first is not worth a thread, and the second is a long task.
constexpr int64_t kLeastWork = 1 << 17, kAmpleWork = 1 << 25;

}  // namespace

Contraction::Contraction(ThreadPool& pool, const Layouts& layouts, bool prepacked)
    : pool_(pool),
      layouts_(layouts),
      rows_(layouts.a.rows.size()),
      columns_(layouts.b.columns.size()),
      depth_(layouts.b.rows.size()),
      width_(PanelWidth(columns_)),
      panels_(DivideUp(columns_, width_)),
      prepacked_(prepacked),
      // Read in place, a wide transposed matrix would fall into a few sets of the cache.
      packs_a_(layouts.a.rows.inner_stride() == 1 && layouts.a.columns.inner_stride() >= 128),
      block_depth_(prepacked ? 512 : kPackedBlockDepth) {
  const int64_t depth = DivideUp(depth_, std::max<int64_t>(1, DivideUp(depth_, block_depth_)));
  const int64_t columns = std::min(kBlockFloats / std::max<int64_t>(depth, 1), kBlockColumns);
  block_columns_ = std::clamp<int64_t>(columns / width_, 1, panels_) * width_;
  if (rows_ > 0 && columns_ > 0) ChooseParts();
}

// Tries each way to factor the thread count, and keeps the one whose largest task is quickest.
void Contraction::ChooseParts() {
  const int64_t work = rows_ * panels_ * width_ * std::max<int64_t>(depth_, 4);
  const int64_t threads = std::clamp<int64_t>(
      work / kLeastWork, 1, pool_.size() / std::gcd(pool_.size(), layouts_.batch));
  constexpr int64_t kFetchCost = 12;  // Of bringing in one value, in multiply-adds.
  int64_t best = std::numeric_limits<int64_t>::max();
  for (int64_t depth_parts = 1; depth_parts <= (prepacked_ ? 1 : threads); ++depth_parts) {
    const int64_t rest = threads / depth_parts;
    for (int64_t column_parts = 1; column_parts <= std::min(rest, panels_); ++column_parts) {
      const int64_t row_parts = std::min(rest / column_parts, rows_);
      const int64_t m = DivideUp(rows_, row_parts), k = DivideUp(depth_, depth_parts);
      const int64_t n = DivideUp(panels_, column_parts) * width_;
      const int64_t fetched = m * k + k * n + (depth_parts > 1 ? 4 : 1) * m * n;
      if (const int64_t cost = m * n * k + kFetchCost * fetched; cost < best) {
        best = cost;
        row_parts_ = row_parts;
        column_parts_ = column_parts;
        depth_parts_ = depth_parts;
      }
    }
  }
  // Long tasks are cut further, so that a slow core does not hold up the rest.
  if (pool_.size() == 1) return;
  const int64_t spare = std::min<int64_t>(work / threads / kAmpleWork, 8);
  if (prepacked_) {
    row_parts_ *= std::max<int64_t>(1, std::min(spare, rows_ / row_parts_ / (4 * kStripRows)));
  } else if (depth_parts_ > 1 && rows_ * columns_ <= kBlockFloats) {
    depth_parts_ *= std::max<int64_t>(1, spare);
  }
}

int64_t Contraction::packed_b_size() const {
  return prepacked_ ? 0 : RoundUp(std::min(depth_, block_depth_) * block_columns_, kFloatsPerLine);
}

int64_t Contraction::thread_size() const {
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
                      float* workspace) const {
  if (rows_ == 0 || columns_ == 0) return;
  float* partials = workspace + pool_.size() * thread_size();
  const Lattice partial_rows = Lattice::Line(rows_, columns_);
  const int64_t b_stride = prepacked_ ? panels_ * depth_ * width_ : layouts_.b.batch_stride;
  const int64_t area_parts = row_parts_ * column_parts_;
  pool_.Run(layouts_.batch * depth_parts_ * area_parts, [&](int64_t index, int thread) {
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
                    workspace + thread * thread_size()};
    ForEachBlock(task.columns, block_columns_, width_, [&](Range columns) {
      ForEachBlock(task.depth, block_depth_, 1,
                   [&](Range depth) { MultiplyBlock(task, columns, depth); });
    });
  });
  if (depth_parts_ > 1) AddPartials(partials, epilogue, c);
}

void Contraction::MultiplyBlock(const Task& task, Range columns, Range depth) const {
  int64_t depth_offsets[kBlockDepth];
  if (task.rows.size() == 0) return;
  const int64_t panel_stride = (prepacked_ ? depth_ : depth.size()) * width_;
  const float* b = task.workspace;
  if (prepacked_) {
    b = task.b + columns.begin * depth_ + depth.begin * width_;
  } else {
    int64_t column_offsets[kBlockColumns];
    layouts_.b.rows.List(depth, depth_offsets);
    layouts_.b.columns.List(columns, column_offsets);
    PackPanels({depth.size(), columns.size(), task.b, depth_offsets, column_offsets, task.workspace,
                width_, panel_stride});
  }

  // The first block brings in the bias and the addend, and the last one rectifies.
  Epilogue epilogue = task.epilogue;
  if (depth.begin > task.depth.begin) epilogue = {epilogue.scale, nullptr, task.c, epilogue.slope};
  if (depth.end < task.depth.end) epilogue.slope = 1;

  int64_t a_rows[kStripRows], c_rows[kStripRows];
  int64_t packed_rows[kStripRows], packed_depth[kBlockDepth];
  float* packed_a = task.workspace + packed_b_size();
  const int64_t lanes = std::max(VectorLanes(), 8);
  layouts_.a.columns.List(depth, depth_offsets);
  if (packs_a_) {
    Lattice{{kStripRows / lanes, depth.size() * lanes}, {lanes, 1}}.List({0, kStripRows},
                                                                         packed_rows);
    Lattice::Line(depth.size(), lanes).List({0, depth.size()}, packed_depth);
  }

  Backlog next_block;
  if (!prepacked_ && depth.end < task.depth.end) {
    const int64_t last = std::min(depth.end + depth.size(), task.depth.end) - 1;
    const auto add = [&](const float* data, const MatrixLayout& layout, Range across) {
      const int64_t reach = layout.columns[across.end - 1];
      const Range next{layout.rows[depth.end - 1] + reach, layout.rows[last] + reach};
      if (layout.columns.inner_stride() == 1 && next.size() <= 2 * depth.size() * across.size())
        next_block.Add(data, next);
    };
    add(task.a, layouts_.a.Transposed(), task.rows);
    add(task.b, layouts_.b, columns);
    next_block.SpreadOver(DivideUp(task.rows.size(), kTileRows) * DivideUp(columns.size(), width_));
  }

  ForEachBlock(task.rows, 48, packs_a_ ? kStripRows / 2 : kTileRows, [&](Range rows) {
    layouts_.a.rows.List(rows, a_rows);
    task.c_rows.List(rows, c_rows);
    PanelProduct product{rows.size(),   0, depth.size(), task.a,  a_rows,
                         depth_offsets, b, width_,       nullptr, c_rows};
    if (packs_a_) {
      PackPanels({depth.size(), rows.size(), task.a, depth_offsets, a_rows, packed_a, lanes,
                  depth.size() * lanes});
      product.a = packed_a;
      product.a_rows = packed_rows;
      product.a_depth = packed_depth;
    }
    Backlog backlog;
    Range next_a{0, 0};
    if (prepacked_ && rows.end < task.rows.end && depth.size() > 0) {
      const int64_t last = std::min(rows.end + rows.size(), task.rows.end) - 1;
      const int64_t reach = depth_offsets[depth.size() - 1];
      next_a = {a_rows[rows.size() - 1] + reach, layouts_.a.rows[last] + reach};
      if (next_a.size() > 3 * rows.size() * depth.size() / 2) next_a = {0, 0};
      const Range next_c{c_rows[rows.size() - 1] + columns_, task.c_rows[last] + columns_};
      if (1 && next_c.size() <= rows.size() * columns.size()) {
        backlog.Add(task.c, next_c);
        if (epilogue.addend != task.c) backlog.Add(epilogue.addend, next_c);
      }
      backlog.SpreadOver(DivideUp(rows.size(), kTileRows) * DivideUp(columns.size(), width_));
    }
    product.backlog = prepacked_ ? &backlog : &next_block;
    const int64_t share = DivideUp(next_a.size(), DivideUp(columns.size(), width_));
    for (int64_t column = columns.begin; column < columns.end; column += width_) {
      product.columns = std::min(width_, columns.end - column);
      product.c = task.c + column;
      product.epilogue = epilogue.From(column, column);
      // Weights come from main memory the first time that they are used.
      const bool cold = prepacked_ && rows.begin == task.rows.begin && column + width_ < columns_;
      product.upcoming = cold ? product.b + panel_stride : nullptr;
      product.upcoming_count = depth.size() * width_;
      if (!cold && share > 0) {
        product.upcoming = task.a + next_a.begin;
        product.upcoming_count = share;
        next_a.begin += share;
      }
      MultiplyPanel(product);
      product.b += panel_stride;
    }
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
