#include "layers/segmentation/listed_samples.h"

#include <cmath>
#include <iomanip>

#include "backend/cpu/jobs.h"
#include "core/shuffle.h"
#include "io/lists.h"
#include "io/text_file.h"
#include "layers/data/prefetcher.h"
#include "layers/data/record_batches.h"
#include "ops/host_values.h"
#include "proto/data.pb.h"

namespace crema {
namespace {

class ListedSamples final : public RecordBatches {
 public:
  ListedSamples(const LayerConfig& config, const SampleList& list,
                std::unique_ptr<SampleReader> reader)
      : RecordBatches(list.batch_size),
        settings_(list),
        list_(config.Resolve(RequireSource(list.source))),
        root_(config.Resolve(list.root_folder)),
        reader_(std::move(reader)),
        follows_samples_(list.batch_size == 1 && !list.has_fixed_size),
        staged_(config.tops()) {
    const auto& transform = config.Get<proto::TransformationParameter>();
    if (transform.force_gray() || transform.force_color())
      config.WarnIgnored(transform.force_gray() ? "force_gray" : "force_color");
    ReadList();
    for (const SampleArray& array : Read(0, Random())) first_shapes_.push_back(array.shape);
    for (const Shape& shape : first_shapes_) shapes_.push_back(Shape{batch_size()}.Append(shape));
  }

  std::vector<Shape> shapes() const override { return shapes_; }
  int64_t CountRecords() override { return std::ssize(lines_); }
  bool varies() const override { return RecordBatches::varies() || follows_samples_; }
  std::vector<Shape> StagedShapes(const Frame& f) const override {
    std::vector<Shape> staged = shapes_;
    if (!RecordBatches::varies()) return staged;
    for (Shape& shape : staged) shape = shape.With(0, RecordBatches::StagedShapes(f)[0][0]);
    return staged;
  }

  void Deliver(const Frame& f) override {
    for (size_t top = 0; top < staged_.size(); ++top) staged_[top].Forward(f.device, f.tops[top]);
  }

 private:
  static constexpr int kAhead = 2;

  struct Line {
    int number;
    std::vector<std::string> words;
  };
  using Arrays = std::vector<SampleArray>;

  void ReadList() {
    std::string columns;
    for (const std::string& column : settings_.columns)
      columns += (columns.empty() ? "" : ", ") + column;
    ForEachLine(ReadText(list_, kMaxListBytes), list_, [&](std::string_view text, int number) {
      if (Trimmed(text).starts_with('#')) return;
      Line line{number};
      std::istringstream words{std::string(Trimmed(text))};
      for (std::string word; words >> std::quoted(word, '"', /*escape=*/'\0');)
        line.words.push_back(word);
      Require(line.words.size() == settings_.columns.size(), "has ", line.words.size(),
              " words, but needs ", settings_.columns.size(), " (", columns,
              "); a name with spaces goes in double quotes");
      lines_.push_back(std::move(line));
    });
    Require(!lines_.empty(), list_, ": the list is empty");
  }

  Arrays Read(size_t index, const Random& random) const {
    return WithErrorContext(Text(list_, ':', lines_[index].number), [&] {
      Arrays arrays = reader_->Read({list_, root_, lines_[index].words}, random);
      arrays.resize(staged_.size());
      for (size_t top = 0; top < first_shapes_.size() && !follows_samples_; ++top) {
        Require(arrays[top].shape == first_shapes_[top], "has shape ", arrays[top].shape,
                ", but the first sample has ", first_shapes_[top]);
      }
      return arrays;
    });
  }

  // Returns an array for each top. Its shape is that of one sample, but it holds all their values.
  Arrays ReadBatch(uint64_t first, const Random& random) {
    const uint64_t skipped =
        settings_.rand_skip > 0 ? random.Bits(~uint64_t{0} / 2) % settings_.rand_skip : 0;
    std::vector<size_t> indices;
    for (uint64_t serial = first + skipped; std::ssize(indices) < batch_size(); ++serial)
      indices.push_back(settings_.shuffle ? order_.At(serial, CountRecords(), random)
                                          : serial % lines_.size());
    std::vector<Arrays> samples(batch_size());
    cpu::RunJobs(batch_size(),
                 [&](int64_t i) { samples[i] = Read(indices[i], random.Fork(first + i)); });
    Arrays batch = std::move(samples[0]);
    for (size_t top = 0; top < batch.size(); ++top) {
      std::vector<float>& all = batch[top].values;
      all.reserve(all.size() * batch_size());
      for (const Arrays& sample : std::span(samples).subspan(1))
        all.insert(all.end(), sample[top].values.begin(), sample[top].values.end());
    }
    return batch;
  }

  void StageBatch(const Frame& f, uint64_t first) override {
    const int64_t stride = batch_size() * f.ranks.count;
    const bool is_reseeded = std::exchange(seed_, f.run.sequence.Bits(0)) != f.run.sequence.Bits(0);
    if (!prefetcher_ || !prefetcher_->is_of_this_process() || first != next_serial_ ||
        is_reseeded) {
      prefetcher_.reset();
      filled_ = taken_ = 0;
      // Batches may differ in size, so they wait in `ahead_`. The prefetcher only sets the pace.
      prefetcher_.reset(new Prefetcher(
          f.device, kAhead, /*bytes=*/1,
          [this, stride, serial = first, random = f.run.sequence](std::byte*) mutable {
            ahead_[filled_++ % ahead_.size()] =
                ReadBatch(std::exchange(serial, serial + stride), random);
          }));
    }
    prefetcher_->Next();
    next_serial_ = first + stride;
    const Arrays& batch = ahead_[taken_++ % ahead_.size()];
    for (size_t top = 0; top < staged_.size(); ++top) {
      shapes_[top] = Shape{batch_size()}.Append(batch[top].shape);
      StageFloats(f.device, batch[top].values, f.tops[top].dtype, staged_[top]);
    }
  }

  SampleList settings_;
  std::string list_, root_;
  std::unique_ptr<SampleReader> reader_;
  bool follows_samples_;
  std::vector<Line> lines_;
  std::vector<Shape> first_shapes_, shapes_;
  std::vector<HostBatch> staged_;
  EpochOrder order_;
  uint64_t next_serial_ = 0, seed_ = 0, filled_ = 0, taken_ = 0;
  std::array<Arrays, kAhead + 1> ahead_;
  std::unique_ptr<Prefetcher, Prefetcher::Stop> prefetcher_;  // Last, so that it stops first.
};

}  // namespace

Bitmap ListedLine::ReadImage(const std::string& name, Colours colours) const {
  return crema::ReadImage(FindListed(root, name, list), colours);
}

double ListedLine::Number(size_t column) const {
  char* end = nullptr;
  const double number = std::strtod(words[column].c_str(), &end);
  Require(!words[column].empty() && *end == '\0' && std::abs(number) <= INT_MAX,
          Quoted(words[column]), " is not a number, or is too large");
  return number;
}

std::unique_ptr<Layer> MakeListedSamplesLayer(const LayerConfig& config, const SampleList& list,
                                              std::unique_ptr<SampleReader> reader) {
  return MakeSourceLayer(std::make_unique<ListedSamples>(config, list, std::move(reader)));
}

Cutout Cutout::Within(const Bitmap& image, int64_t height, int64_t width, bool is_random,
                      bool may_mirror, const Random& random) {
  const auto offset = [&](int64_t side, int64_t whole, int draw) {
    const int64_t slack = side > 0 ? std::max<int64_t>(whole - side, 0) : 0;
    return is_random ? static_cast<int64_t>(random.Bits(draw) % (slack + 1)) : slack / 2;
  };
  return {offset(height, image.height, 1), offset(width, image.width, 2),
          height > 0 ? height : image.height, width > 0 ? width : image.width,
          may_mirror && random.Bits(0) % 2 == 1};
}

}  // namespace crema
