#include "backend/cpu/int8/requantizer.h"

#include "backend/cpu/pointwise/stages.h"
#include "core/check.h"

namespace crema::cpu {
namespace {

const float* FloatsFrom(const void* data, int64_t offset) {
  return data ? static_cast<const float*>(data) + offset : nullptr;
}

}  // namespace

Rows RowsFrom(const Rows& rows, int64_t row, int64_t column) {
  const int64_t size = rows.element == Element::kByte ? 1 : sizeof(float);
  return {static_cast<const std::byte*>(rows.data) + (row * rows.stride + column) * size,
          rows.element, rows.stride};
}

Requantizer::Requantizer(const FeatureMaps& result, const Int8Codings& codings)
    : maps_(result),
      codings_(codings),
      scale_(result.channels + kFloatsPerLine),
      bias_(scale_.size()),
      result_scale_(scale_.size(), codings.y ? 1 / codings.y->scale : 1),
      zeros_(scale_.size()) {}

void Requantizer::TakeOperands(Stages stages, void* result) {
  first_ = stages.empty() ? PointwiseStage() : stages[0];
  later_ = stages.empty() ? stages : stages.subspan(1);
  has_tail_ = first_.function() || !later_.empty();
  result_ = result;
}

// A rectifier commutes with a positive factor, so the result's scale can be folded in before it.
void Requantizer::Fold(int64_t channel, Meaning meaning) {
  const float factor = has_tail_ ? 1 : result_scale_[0];
  const float scale = first_.scale ? *FloatsFrom(first_.scale, channel) : 1;
  const float bias = first_.bias ? *FloatsFrom(first_.bias, channel) : 0;
  scale_[channel] = meaning.scale * scale * factor;
  bias_[channel] = (meaning.bias * scale + bias) * factor;
}

Requantization Requantizer::JobFor(Rectifier rectifier, bool is_last) const {
  if (rectifier.slope == 0) rectifier = {1, std::max(rectifier.floor, 0.0f), rectifier.ceiling};
  if (!is_last || !codings_.y) return {.addend_scale = 1, .rectifier = rectifier};
  const float factor = result_scale_[0], low = static_cast<float>(-codings_.y->zero_point);
  const auto bounded = [&](float bound) {
    return std::clamp(bound * factor, low, low + Quantization::kLargestByte);
  };
  return {.addend_scale = factor,
          .rectifier = {rectifier.slope, bounded(rectifier.floor), bounded(rectifier.ceiling)},
          .zero_point = codings_.y->zero_point};
}

Rows Requantizer::ResultAt(Pixels pixels, int64_t channel) const {
  Rows rows = RowsFrom({result_, ElementOf(codings_.y), maps_.stride()}, pixels.first, channel);
  rows.stride *= pixels.step;
  return rows;
}

void Requantizer::Apply(const Rows& raw, Pixels pixels, Range channels) {
  if (!has_tail_ && !first_.gate)
    return ApplyFirst(raw, pixels, channels, ResultAt(pixels, channels.begin));
  // A gate changes from one image to the next, and later stages take only adjacent pixels.
  for (int64_t done = 0, count = 0; done < pixels.count; done += count) {
    const int64_t first = pixels.first + done * pixels.step;
    count = std::min(pixels.count - done, maps_.positions - first % maps_.positions);
    if (pixels.step > 1) count = 1;
    if (has_tail_) {
      ApplyAll(RowsFrom(raw, done, 0), {first, count}, channels);
    } else {
      ApplyFirst(RowsFrom(raw, done, 0), {first, count}, channels,
                 ResultAt({first, count}, channels.begin));
    }
  }
}

void Requantizer::ApplyFirst(const Rows& raw, Pixels pixels, Range channels, const Rows& to) {
  const int64_t c = channels.begin;
  Requantization job = JobFor(first_.rectifier(), /*is_last=*/!has_tail_);
  job.rows = pixels.count;
  job.channels = channels.size();
  job.x = raw;
  job.y = to;
  job.scale = &scale_[c];
  job.bias = &bias_[c];
  job.slopes = FloatsFrom(first_.slopes, c);
  if (first_.gate)
    job.gate = FloatsFrom(first_.gate, pixels.first / maps_.positions * maps_.channels + c);
  if (first_.addend) {
    const Rows all{first_.addend, ElementOf(codings_.addend),
                   maps_.WithStride(first_.addend_stride).stride()};
    job.addend = RowsFrom(all, pixels.first, c);
    job.addend.stride *= pixels.step;
    const Quantization addend = codings_.addend.value_or(Quantization());
    job.shift = addend.low() * job.addend_scale;
    job.addend_scale *= addend.scale;
  }
  if (!Requantize(job)) NoteNonFinite();
}

// Applies all the stages. Those that Requantize cannot do run in float, on cache-sized blocks.
void Requantizer::ApplyAll(const Rows& raw, Pixels pixels, Range channels) {
  constexpr int64_t kRows = 16, kChannels = 256;
  float values[kRows * kChannels];
  ForEachBlock({0, pixels.count}, kRows, 1, [&](Range rows) {
    ForEachBlock(channels, kChannels, kFloatsPerLine, [&](Range part) {
      const Pixels own{pixels.first + rows.begin, rows.size()};
      const Rows floats{values, Element::kFloat, part.size()};
      ApplyFirst(RowsFrom(raw, rows.begin, part.begin - channels.begin), own, part, floats);
      const Block block{
          {own.first, own.first + own.count}, part, values, part.size(), values, part.size()};
      const PointwiseStage function{.activation = first_.function()};
      ApplyToBlock({&function, 1}, maps_, block);
      ApplyToBlock(later_, maps_, block);
      Requantization job = JobFor({}, /*is_last=*/true);
      job.rows = own.count;
      job.channels = part.size();
      job.x = floats;
      job.y = ResultAt(own, part.begin);
      job.scale = result_scale_.data();
      job.bias = zeros_.data();
      if (!Requantize(job)) NoteNonFinite();
    });
  });
}

void Requantizer::RequireFinite() {
  Require(!has_seen_non_finite_.exchange(false),
          "has met a value that is not finite, which int8 cannot hold");
}

}  // namespace crema::cpu
