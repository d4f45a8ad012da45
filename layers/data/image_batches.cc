#include "layers/data/image_batches.h"

#include <set>

#include "backend/cpu/jobs.h"
#include "proto/data.pb.h"

namespace crema {
namespace {

constexpr uint32_t kMaxPrefetch = 64;

}  // namespace

ImageBatches::ImageBatches(const LayerConfig& config, uint32_t batch_size, uint32_t prefetch)
    : RecordBatches(batch_size),
      has_labels_(config.tops() == 2),
      prefetch_(static_cast<int>(std::clamp(prefetch, 1U, kMaxPrefetch))) {
  config.RequireBottoms(0, 0);
  config.RequireTops(1, 2);
}

void ImageBatches::ReadFrom(std::unique_ptr<ImageSource> source, const LayerConfig& config,
                            const proto::TransformationParameter& transform) {
  source_ = std::move(source);
  const ImageSource::Job first = source_->Fetch(0, Random());
  transformer_.emplace(config, transform, batch_size(), WithErrorContext(first.name, first.decode));
}

std::vector<Shape> ImageBatches::shapes() const {
  std::vector<Shape> shapes{transformer_->batch_shape()};
  // Mixup adds the other images' labels, and their shares.
  if (has_labels_) shapes.resize(transformer_->mixes() ? 4 : 2, transformer_->label_shape());
  return shapes;
}

std::vector<Shape> ImageBatches::StagedShapes(const Frame& f) const {
  std::vector<Shape> staged = shapes();
  if (!RecordBatches::varies()) return staged;
  for (Shape& shape : staged) shape = shape.With(0, RecordBatches::StagedShapes(f)[0][0]);
  return staged;
}

int64_t ImageBatches::CountRecords() {
  prefetcher_.reset();
  return source_->Count();
}

void ImageBatches::StageBatch(const Frame& f, uint64_t first) {
  const int64_t stride = batch_size() * f.ranks.count;
  const bool is_reseeded = std::exchange(seed_, f.run.sequence.Bits(0)) != f.run.sequence.Bits(0);
  if (!prefetcher_ || !prefetcher_->is_of_this_process() || first != next_serial_ || is_reseeded) {
    prefetcher_.reset();
    source_->ShareAmong(f.ranks.count);
    lone_images_.resize(transformer_->follows_images() ? prefetch_ + 1 : 0);
    decoded_ = packed_ = 0;
    prefetcher_.reset(new Prefetcher(
        f.device, prefetch_, transformer_->batch_bytes(),
        [this, stride, serial = first, random = f.run.sequence](std::byte* batch) mutable {
          Fill(std::exchange(serial, serial + stride), random, batch);
        }));
  }
  batch_ = prefetcher_->Next();
  next_serial_ = first + stride;
  if (!lone_images_.empty()) PackLoneImage(f.device, first, f.run.sequence);
}

void ImageBatches::PackLoneImage(Device& device, uint64_t serial, const Random& random) {
  const LoneImage& image = lone_images_[packed_++ % lone_images_.size()];
  transformer_->Follow(image.record.shape);
  lone_batch_.resize(transformer_->batch_bytes());
  WithErrorContext(image.name, [&] {
    transformer_->Pack(image.record, random.Fork(serial), 0, lone_batch_.data());
  });
  device.Upload(lone_batch_on_device_.Reserve(device, lone_batch_.size()), lone_batch_.data(),
                lone_batch_.size());
  batch_ = lone_batch_on_device_.as<std::byte>();
}

void ImageBatches::Fill(uint64_t first, const Random& random, std::byte* batch) {
  if (!lone_images_.empty()) {
    const ImageSource::Job job = source_->Fetch(first, random);
    lone_images_[decoded_++ % lone_images_.size()] = {job.name,
                                                      WithErrorContext(job.name, job.decode)};
    return;
  }
  std::vector<ImageSource::Job> jobs;
  std::vector<int64_t> ends{0};  // Divides the jobs into groups that are each worth a thread.
  size_t cost = 0;
  for (int64_t index = 0; index < batch_size(); ++index) {
    cost += jobs.emplace_back(source_->Fetch(first + index, random)).cost;
    if (cost < ImageSource::Job::kWorthAThread && index + 1 < batch_size()) continue;
    ends.push_back(index + 1);
    cost = 0;
  }
  cpu::RunJobs(std::ssize(ends) - 1, [&](int64_t run) {
    for (int64_t index = ends[run]; index < ends[run + 1]; ++index) {
      WithErrorContext(jobs[index].name, [&] {
        transformer_->Pack(jobs[index].decode(), random.Fork(first + index), index, batch);
      });
    }
  });
}

void WarnIfSorted(const std::vector<double>& labels, int64_t batch_size,
                  const LayerConfig& config) {
  constexpr size_t kLeastRun = 4;  // Shorter runs of equal labels occur by chance.
  size_t runs = 1;
  for (size_t i = 1; i < labels.size(); ++i) runs += labels[i] != labels[i - 1];
  const size_t classes = std::set(labels.begin(), labels.end()).size();
  if (runs > 1 && runs == classes && labels.size() >= kLeastRun * runs &&
      std::ssize(labels) > batch_size + 1) {
    config.Warn("source", "is sorted by class, which trains badly; set shuffle: true");
  }
}

}  // namespace crema
