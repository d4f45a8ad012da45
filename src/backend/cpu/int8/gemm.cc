// An int8 convolution as an implicit matrix product. For each phase of the stride and each group:
//   sums (pixels × channels) = im2col(source) (pixels × words) · weights - zero point · Σ weights
#include <algorithm>
#include <cstring>

#include "backend/cpu/convolution/padded_images.h"
#include "backend/cpu/int8/operations.h"
#include "backend/cpu/int8/requantizer.h"
#include "core/check.h"

namespace crema::cpu {
namespace {

// The sums of a strip of rows and a block of columns stay in the first-level cache.
constexpr int64_t kStripRows = 48, kBlockColumns = 64;
constexpr int64_t kSumStride = kBlockColumns + kFloatsPerLine;

// Columns that one call of the kernel computes.
struct Panel {
  Range columns;
  int64_t first_input;
};

// One phase of a deconvolution's stride, or all of a convolution.
struct Phase {
  // For each row: its offset in the source images, and its pixel in the result.
  StridedIndex sources, targets;
  int64_t origin, first_target, target_step;
  std::vector<int64_t> words;  // The offset in bytes of each word, from a row's source.
  // For each value of each word: its input channel within the merged group, and its tap. The tap is
  // -1 for a value that merely fills up the word, whose weight is 0.
  std::vector<std::pair<int, int>> places;
  int64_t first_word;  // The index of this phase's first word, among the words of all phases.
};

class Int8Gemm final : public Int8Operation {
 public:
  Int8Gemm(CpuDevice& device, const Int8ConvolutionSpec& spec, const DotKernel& kernel)
      : device_(device),
        spec_(spec),
        kernel_(kernel),
        source_(SourceMaps(spec.geometry, DirectionOf(spec))),
        target_(TargetMaps(spec.geometry, DirectionOf(spec))),
        groups_(spec.geometry.groups / Int8MergedGroups(spec, kernel)),
        value_size_(4 / kernel.values_per_word),
        // Which values share a word must not depend on the strides, since the weights are cached.
        images_(spec.geometry.window, DirectionOf(spec), source_,
                /*always_copies=*/!spec.codings.x || value_size_ > 1 ||
                    source_.channels / groups_ % kernel.values_per_word != 0),
        requantizer_(target_, spec.codings),
        form_(Text("int8 ", kernel.name)) {
    const int64_t columns = target_.channels / groups_;
    width_ = std::min<int64_t>(DivideUp(columns, kernel.lanes), kernel.most_vectors) * kernel.lanes;
    for (int64_t group = 0; group < groups_; ++group) {
      for (int64_t first = 0; first < columns; first += width_) {
        panels_.push_back(
            {{group * columns + first, group * columns + std::min(first + width_, columns)},
             group * source_.channels / groups_});
      }
    }
    for (const Sweep3& sweeps : Phases(spec.geometry.window, DirectionOf(spec))) {
      phases_.push_back(MakePhase(sweeps));
      words_ += std::ssize(phases_.back().words);
    }
    starts_.resize(phases_.size() * sums_per_phase());
  }

  std::string name() const override { return form_; }

  void Run(const void* x, const Filter& filter, Stages stages, void* y) override {
    const Weights weights =
        WeightsAt(filter.cache.Get(device_, form_, weight_bytes(), filter.version,
                                   [&](void* copy) { Pack(filter.weights, copy); }));
    if (std::exchange(version_, filter.version) != filter.version) {
      for (size_t i = 0; i < starts_.size(); ++i)
        starts_[i] = -spec_.input.zero_point * weights.sums[i];
    }
    requantizer_.Bind(stages, filter.version, y, [&](int64_t c) -> Requantizer::Meaning {
      return {weights.meanings[c].scale * spec_.input.scale, weights.meanings[c].bias};
    });
    const auto* images = static_cast<const std::byte*>(x);
    if (images_.copy_size() > 0) images = value_size_ == 1 ? Pad<uint8_t>(x) : Pad<uint16_t>(x);
    for (size_t phase = 0; phase < phases_.size(); ++phase) RunPhase(phase, images, weights.packed);
    requantizer_.RequireFinite();
  }

 private:
  // The cached copy. `packed` is (phases, panels, words, columns, the values of a word).
  struct Weights {
    int8_t* packed;
    Requantizer::Meaning* meanings;
    int32_t* sums;  // Σ weights, for each phase and filter.
  };

  int64_t sums_per_phase() const { return target_.channels + kFloatsPerLine; }
  int64_t row_bytes() const { return width_ * kernel_.values_per_word; }
  int64_t packed_bytes() const { return words_ * std::ssize(panels_) * row_bytes(); }
  size_t weight_bytes() const {
    return packed_bytes() + target_.channels * sizeof(Requantizer::Meaning) +
           starts_.size() * sizeof(int32_t);
  }
  Weights WeightsAt(const void* copy) const {
    auto* packed = static_cast<int8_t*>(const_cast<void*>(copy));
    auto* meanings = reinterpret_cast<Requantizer::Meaning*>(packed + packed_bytes());
    return {packed, meanings, reinterpret_cast<int32_t*>(meanings + target_.channels)};
  }
  int64_t PanelOffset(const Phase& phase, int64_t panel) const {
    return (phase.first_word * std::ssize(panels_) + panel * std::ssize(phase.words)) * row_bytes();
  }

  Phase MakePhase(const Sweep3& sweeps) const {
    const Window& window = spec_.geometry.window;
    const auto& [z, y, x] = sweeps;
    const TargetPixels targets(window, DirectionOf(spec_), sweeps, target_.batch, /*stride=*/1);
    const MatrixLayout unfolded = images_.Unfolded(sweeps, groups_);
    Phase phase{unfolded.rows, targets.offsets, images_.Origin(sweeps), targets.first,
                x.target_step};
    phase.first_word = words_;
    const int64_t inputs = source_.channels / groups_, per_word = kernel_.values_per_word;
    std::vector<int64_t> offsets(unfolded.columns.size());
    unfolded.columns.List({0, std::ssize(offsets)}, offsets.data());
    // A word takes the values that follow its first in memory, within one row of the kernel.
    for (int64_t k = 0, start = 0; k < std::ssize(offsets); ++k) {
      if (k % (x.taps * inputs) == 0 || offsets[k] < start || offsets[k] >= start + per_word) {
        phase.words.push_back((start = offsets[k]) * value_size_);
        phase.places.resize(phase.places.size() + per_word, {0, -1});
      }
      const int64_t tap = k / inputs, line = tap / x.taps;
      const int64_t filter_line = (z.tap + line / y.taps * z.tap_step) * window.height.kernel +
                                  y.tap + line % y.taps * y.tap_step;
      phase.places.end()[offsets[k] - start - per_word] = {
          k % inputs, filter_line * window.width.kernel + x.tap + tap % x.taps * x.tap_step};
    }
    return phase;
  }

  void Pack(const void* floats, void* copy) const {
    std::memset(copy, 0, weight_bytes());
    const Weights weights = WeightsAt(copy);
    const int64_t taps = spec_.geometry.window.taps(), per_word = kernel_.values_per_word;
    const int64_t inputs = source_.channels / spec_.geometry.groups;
    const int64_t outputs = target_.channels / spec_.geometry.groups;
    device_.pool().Run(std::ssize(panels_), [&](int64_t index, int) {
      const Panel& panel = panels_[index];
      for (int64_t channel = panel.columns.begin; channel < panel.columns.end; ++channel) {
        const RoundedFilter filter = RoundFilter(spec_, floats, channel);
        weights.meanings[channel] = {filter.scale, filter.bias};
        const int64_t first_own = channel / outputs * inputs - panel.first_input;
        int32_t* sum = weights.sums + channel;
        for (const Phase& phase : phases_) {
          int8_t* to = weights.packed + PanelOffset(phase, index) +
                       (channel - panel.columns.begin) * per_word;
          auto place = phase.places.begin();
          for (size_t word = 0; word < phase.words.size(); ++word, to += row_bytes()) {
            for (int64_t i = 0; i < per_word; ++i, ++place) {
              const int64_t input = place->first - first_own, tap = place->second;
              if (tap >= 0 && input >= 0 && input < inputs)
                *sum += to[i] = filter.values[input * taps + tap];
            }
          }
          sum += sums_per_phase();
        }
      }
    });
  }

  template <class T>
  const std::byte* Pad(const void* x) {
    auto* copy =
        static_cast<T*>(device_.Scratch(images_.copy_size() * sizeof(T) + kByteOperandSlack));
    const auto copy_run = [&](int64_t from, int64_t count, T* to) {
      if (!spec_.codings.x) {
        if (!QuantizeRun(static_cast<const float*>(x) + from, count, spec_.input, sizeof(T), to))
          requantizer_.NoteNonFinite();
      } else if constexpr (sizeof(T) == 1) {
        std::copy_n(static_cast<const uint8_t*>(x) + from, count, to);
      } else {
        WidenRun(static_cast<const uint8_t*>(x) + from, count, to);
      }
    };
    images_.CopyRuns(device_.pool(), copy, static_cast<T>(spec_.input.zero_point), copy_run);
    return reinterpret_cast<const std::byte*>(copy);
  }

  void RunPhase(size_t index, const std::byte* images, const int8_t* packed) {
    const Phase& phase = phases_[index];
    const int64_t rows = phase.targets.size();
    if (rows == 0) return;
    ThreadPool& pool = device_.pool();
    const int64_t per_block = kBlockColumns / width_;
    const int64_t blocks = DivideUp(std::ssize(panels_), per_block);
    // Threads divide the larger operand between them, and each reads all of the other.
    const bool by_columns = target_.channels / groups_ > 2 * rows && blocks >= pool.size();
    int64_t strips = DivideUp(rows, kStripRows);
    if (!by_columns && rows >= 6 * pool.size()) strips = RoundUp(strips, pool.size());
    const int64_t unit = rows >= 24 * strips ? 6 : 1;
    const int64_t cost = rows / strips * std::min(kBlockColumns, target_.channels) *
                         (1 + std::ssize(phase.words) / 4);
    ParallelFor(pool, strips * blocks, cost, [&](Range tasks, int) {
      Strip strip{.phase = phase, .starts = &starts_[index * sums_per_phase()]};
      for (int64_t task = tasks.begin, listed = -1; task < tasks.end; ++task) {
        const int64_t number = by_columns ? task % strips : task / blocks;
        const int64_t first = (by_columns ? task / strips : task % blocks) * per_block;
        if (std::exchange(listed, number) != number)
          List(PartOf(rows, number, strips, unit), strip);
        RunBlock(strip, {first, std::min(first + per_block, std::ssize(panels_))}, images, packed);
      }
    });
  }

  struct Strip {
    const Phase& phase;
    const int32_t* starts;
    int64_t rows = 0, first_target = 0;
    // Whether the target pixels are evenly spaced. If not, `targets` lists them.
    bool is_even = false;
    int64_t sources[kStripRows], targets[kStripRows];
  };

  void List(Range rows, Strip& strip) const {
    const Phase& phase = strip.phase;
    strip.rows = rows.size();
    phase.sources.List(rows, strip.sources);
    if (value_size_ == 2) {
      for (int64_t i = 0; i < rows.size(); ++i) strip.sources[i] *= 2;
    }
    strip.first_target = phase.first_target + phase.targets[rows.begin];
    strip.is_even = phase.targets.is_line() && phase.targets.inner_stride() == phase.target_step;
    if (!strip.is_even) phase.targets.List(rows, strip.targets);
  }

  void RunBlock(const Strip& strip, Range panels, const std::byte* images, const int8_t* packed) {
    const Phase& phase = strip.phase;
    const Range columns{panels_[panels.begin].columns.begin, panels_[panels.end - 1].columns.end};
    alignas(64) int32_t sums[kStripRows * kSumStride];
    for (int64_t index = panels.begin; index < panels.end; ++index) {
      const Panel& panel = panels_[index];
      kernel_.multiply({strip.rows, DivideUp(panel.columns.size(), kernel_.lanes),
                        std::ssize(phase.words),
                        images + (phase.origin + panel.first_input) * value_size_, strip.sources,
                        phase.words.data(), packed + PanelOffset(phase, index), row_bytes(),
                        strip.starts + panel.columns.begin,
                        sums + panel.columns.begin - columns.begin, kSumStride});
    }
    if (strip.is_even) {
      return requantizer_.Apply({sums, Element::kSum, kSumStride},
                                {strip.first_target, strip.rows, phase.target_step}, columns);
    }
    ForEachEvenRun({strip.targets, strip.targets + strip.rows}, phase.target_step, [&](Range run) {
      requantizer_.Apply(
          {sums + run.begin * kSumStride, Element::kSum, kSumStride},
          {phase.first_target + strip.targets[run.begin], run.size(), phase.target_step}, columns);
    });
  }

  CpuDevice& device_;
  Int8ConvolutionSpec spec_;
  const DotKernel& kernel_;
  FeatureMaps source_, target_;
  int64_t groups_, value_size_;
  PaddedImages images_;
  Requantizer requantizer_;
  std::string form_;
  int64_t width_, words_ = 0;
  std::vector<Panel> panels_;
  std::vector<Phase> phases_;
  std::vector<int32_t> starts_;
  std::optional<uint64_t> version_;
};

}  // namespace

int Int8MergedGroups(const Int8ConvolutionSpec& spec, const DotKernel& kernel) {
  const int groups = spec.geometry.groups;
  int merged = std::max(1, kernel.lanes / (spec.outputs() / groups));
  while (groups % merged != 0) --merged;
  return merged;
}

std::unique_ptr<Int8Operation> MakeInt8Gemm(CpuDevice& device, const Int8ConvolutionSpec& spec,
                                            const DotKernel& kernel) {
  return std::make_unique<Int8Gemm>(device, spec, kernel);
}

}  // namespace crema::cpu
