#include "io/proto/weights_reader.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/wire_format_lite.h>
#include <unistd.h>

#include <filesystem>

#include "core/check.h"

namespace crema {
namespace {

namespace io = google::protobuf::io;
using Wire = google::protobuf::internal::WireFormatLite;
using Layer = WeightsReader::Layer;

// MyCaffe appends a trailer: 256 zeros, a tag, a version, an offset and the tag again.
constexpr size_t kTrailerBytes = 256 + 10 + 32 + 8 + 10;

// Returns the size of the MyCaffe trailer that `end` ends with, or 0 if there is none.
size_t TrailerIn(std::string_view end) {
  constexpr std::string_view kTag = "mycaffe.ai";
  const bool is_there = end.size() >= kTrailerBytes && end.ends_with(kTag) &&
                        end.substr(end.size() - kTrailerBytes + 256).starts_with(kTag);
  return is_there ? kTrailerBytes : 0;
}

bool ParseOldLayer(const std::string& record, Layer& layer) {
  proto::WeightsFile::V1Layer old;
  if (!old.ParseFromString(record)) return false;
  layer.set_name(old.has_layer() ? old.layer().name() : old.name());
  layer.mutable_blobs()->Swap(old.has_layer() ? old.mutable_layer()->mutable_blobs()
                                              : old.mutable_blobs());
  return true;
}

bool ReadLayer(io::CodedInputStream& input, bool is_old, Layer& layer) {
  int size = 0;
  std::string record;
  return input.ReadVarintSizeAsInt(&size) && input.ReadString(&record, size) &&
         (is_old ? ParseOldLayer(record, layer) : layer.ParseFromString(record));
}

// Returns false at the first parsing error.
bool ReadLayers(io::ZeroCopyInputStream&& stream, int size,
                const std::function<void(Layer&)>& visit) {
  const auto tag_of = [](int field) {
    return Wire::MakeTag(field, Wire::WIRETYPE_LENGTH_DELIMITED);
  };
  io::CodedInputStream input(&stream);
  input.PushLimit(size);
  while (input.BytesUntilLimit() > 0) {
    const uint32_t tag = input.ReadTag();
    const bool is_old = tag == tag_of(proto::WeightsFile::kLayersFieldNumber);
    if (is_old || tag == tag_of(proto::WeightsFile::kLayerFieldNumber)) {
      Layer layer;
      if (!ReadLayer(input, is_old, layer)) return false;
      visit(layer);
    } else if (!Wire::SkipField(&input, tag)) {
      return false;
    }
  }
  return true;
}

}  // namespace

WeightsReader WeightsReader::Open(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored))
    return OfBytes(ReadFile(path, INT_MAX), path);
  WeightsReader reader;
  reader.name_ = path;
  const int descriptor = reader.file_.emplace(File::OpenToRead(path)).descriptor();
  reader.size_ = lseek(descriptor, 0, SEEK_END);
  std::string end(std::min(reader.size_, kTrailerBytes), ' ');
  if (ReadAllAt(descriptor, reader.size_ - end.size(), std::as_writable_bytes(std::span(end))))
    reader.size_ -= TrailerIn(end);
  return reader;
}

WeightsReader WeightsReader::OfBytes(std::string bytes, std::string name) {
  WeightsReader reader;
  reader.name_ = std::move(name);
  reader.size_ = bytes.size() - TrailerIn(bytes);
  reader.bytes_ = std::move(bytes);
  return reader;
}

void WeightsReader::ForEachLayer(const std::function<void(Layer&)>& visit) const {
  constexpr int kBlockBytes = 1 << 16;
  Require(size_ < INT_MAX, name_, ": is larger than the 2 GiB that a weights file can hold");
  const int size = static_cast<int>(size_);
  const bool is_whole =
      file_ ? lseek(file_->descriptor(), 0, SEEK_SET) == 0 &&
                  ReadLayers(io::FileInputStream(file_->descriptor(), kBlockBytes), size, visit)
            : ReadLayers(io::ArrayInputStream(bytes_.data(), size), size, visit);
  Require(is_whole, name_, ": is not a weights file, or is damaged or cut short");
}

}  // namespace crema
