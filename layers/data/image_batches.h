#pragma once

#include <functional>
#include <optional>

#include "layers/data/prefetcher.h"
#include "layers/data/record_batches.h"
#include "layers/data/transformer.h"

namespace crema {

// Where images come from. While a prefetcher runs, only its thread calls Fetch.
class ImageSource {
 public:
  struct Job {
    static constexpr size_t kWorthAThread = 64 << 10;

    std::string name;  // For errors.
    std::function<Record()> decode;
    size_t cost = kWorthAThread;  // The work, as a number of bytes that would take as long to copy.
  };

  virtual ~ImageSource() = default;

  // Returns a job that decodes record number `serial`, counted from 0 over all epochs. The job may
  // run on any thread. `random` is the layer's sequence.
  virtual Job Fetch(uint64_t serial, const Random& random) = 0;
  // Returns the number of records, or 0 if the source samples at random and so has no epochs.
  virtual int64_t Count() = 0;
  // Tells a source that composes whole batches how many ranks share each one. The batch that it
  // composes is then that many times as large.
  virtual void ShareAmong(int /*ranks*/) {}
};

// The base of sources whose batches are images and, optionally, their labels.
class ImageBatches : public RecordBatches {
 public:
  std::vector<Shape> shapes() const override;
  bool varies() const override { return RecordBatches::varies() || transformer_->follows_images(); }
  std::vector<Shape> StagedShapes(const Frame& f) const override;
  int64_t CountRecords() override;
  void Open(const Frame& f) override { transformer_->Prepare(f.device); }
  void Deliver(const Frame& f) override { transformer_->Unpack(batch_, f); }

 protected:
  ImageBatches(const LayerConfig& config, uint32_t batch_size, uint32_t prefetch = 4);

  void ReadFrom(std::unique_ptr<ImageSource> source, const LayerConfig& config,
                const proto::TransformationParameter& transform);

 private:
  void StageBatch(const Frame& f, uint64_t first) override;
  void Fill(uint64_t first, const Random& random, std::byte* batch);
  void PackLoneImage(Device& device, uint64_t serial, const Random& random);

  bool has_labels_;
  int prefetch_;
  std::unique_ptr<ImageSource> source_;
  std::optional<Transformer> transformer_;
  uint64_t next_serial_ = 0, seed_ = 0;  // The position and the seed that the prefetcher expects.
  const std::byte* batch_ = nullptr;
  // If each batch takes its image's size (Transformer::follows_images), decoded images wait here
  // instead of in the prefetcher's fixed-size slots.
  struct LoneImage {
    std::string name;
    Record record;
  };
  std::vector<LoneImage> lone_images_;
  int64_t decoded_ = 0, packed_ = 0;
  std::vector<std::byte> lone_batch_;
  Buffer lone_batch_on_device_;
  std::unique_ptr<Prefetcher, Prefetcher::Stop> prefetcher_;  // Last, so that it stops first.
};

// Warns if a training set is sorted by class. `labels` are those of its first records, and then
// that of its last.
void WarnIfSorted(const std::vector<double>& labels, int64_t batch_size, const LayerConfig& config);
inline constexpr size_t kLabelsToJudgeOrder = 1000;

}  // namespace crema
