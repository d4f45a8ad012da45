#include "solvers/snapshot.h"

#include <glog/logging.h>

#include <charconv>
#include <filesystem>
#include <map>

#include "io/files.h"
#include "io/formats/hdf5_file.h"
#include "io/proto/binary_proto.h"
#include "io/proto/prototxt.h"
#include "io/proto/stored_blob.h"
#include "runtime/weights/weights_file.h"

namespace crema {
namespace {

namespace fs = std::filesystem;

constexpr uint32_t kFormatVersion = 1;

// In HDF5, crema's own fields are one string, in protobuf's text format. The averaged weights are
// too large for that, and have a group like the history's.
constexpr const char* kOwnFields = "crema";

void WriteHdf5(const std::string& path, proto::SolverState progress,
               const SolverState::History& history) {
  StoredBlobs averaged;
  averaged.Swap(progress.mutable_averaged());
  ReplaceFileByPath(path, [&](const std::string& temporary) {
    Hdf5File file = Hdf5File::Create(temporary, path);
    file.WriteInteger("iter", progress.iter());
    file.WriteText("learned_net", progress.learned_net());
    file.WriteInteger("current_step", progress.current_step());
    file.WriteText(kOwnFields, progress.ShortDebugString());
    file.AddGroup("history");
    for (size_t i = 0; i < history.size(); ++i)
      file.Write(Text("history/", i), history[i]->HostView(history[i]->data()));
    for (int i = 0; i < averaged.size(); ++i) {
      proto::BlobProto& blob = averaged[i];
      file.Write(
          Text("averaged/", i),
          blob.double_data().empty()
              ? Tensor{blob.mutable_data()->mutable_data(), ShapeOf(blob), DType::kFloat32}
              : Tensor{blob.mutable_double_data()->mutable_data(), ShapeOf(blob), DType::kFloat64});
    }
    file.Flush();
  });
}

proto::SolverState ReadHdf5(const std::string& path) {
  const Hdf5File file = Hdf5File::Open(path);
  proto::SolverState state;
  if (file.Has(kOwnFields)) ParsePrototxt(file.ReadText(kOwnFields), path, state);
  state.set_iter(file.ReadInteger("iter"));
  state.set_learned_net(file.ReadText("learned_net"));
  for (int i = 0; file.Has(Text("history/", i)); ++i)
    file.Read(Text("history/", i), *state.add_history());
  for (int i = 0; file.Has(Text("averaged/", i)); ++i)
    file.Read(Text("averaged/", i), *state.add_averaged());
  return state;
}

// Returns the shape of a carried state, (1, streams, units), with all ranks' streams concatenated.
Shape OfAllRanks(const Shape& carried, const Net& net) {
  return carried.With(1, carried[1] * net.context().ranks().count);
}

// Lists the .solverstate files that have this prefix, the latest iteration first.
std::multimap<int, std::string, std::greater<>> ListStates(const fs::path& prefix) {
  const std::string start = prefix.filename().string() + "_iter_";
  std::multimap<int, std::string, std::greater<>> states;
  std::error_code ignored;
  for (const auto& entry :
       fs::directory_iterator(prefix.has_parent_path() ? prefix.parent_path() : ".", ignored)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(start)) continue;
    int iteration = 0;
    const std::string_view ending =
        std::from_chars(name.data() + start.size(), name.data() + name.size(), iteration).ptr;
    if (ending == ".solverstate" || ending == ".solverstate.h5")
      states.emplace(iteration, prefix.parent_path() / name);
  }
  return states;
}

}  // namespace

std::string SnapshotPrefix(const SolverDefinition& solver) {
  const fs::path prefix = solver.message.snapshot_prefix();
  fs::path file = solver.origin.file;
  if (prefix.empty()) return file.replace_extension();
  std::error_code ignored;
  return !prefix.has_filename() || fs::is_directory(prefix, ignored) ? prefix / file.stem()
                                                                     : prefix;
}

SolverState::SolverState(std::string path) : path_(std::move(path)) {
  if (Hdf5File::Recognizes(path_)) {
    message_ = ReadHdf5(path_);
  } else {
    ReadBinaryProto(path_, "a solver state", message_);
  }
  Require(message_.has_iter() && message_.iter() >= 0 && message_.has_learned_net(), path_,
          ": is not a solver state, or is damaged or cut short");
  Require(message_.format_version() <= kFormatVersion, path_, ": has format version ",
          message_.format_version(), ", which needs a newer crema");
  for (proto::BlobProto& blob : *message_.mutable_history())
    WithErrorContext(path_, [&] { UnpackRawData(blob); });
}

std::unique_ptr<SolverState> SolverState::Newest(const std::string& prefix) {
  const auto states = ListStates(prefix);
  for (const auto& [iteration, path] : states) {
    try {
      auto state = std::make_unique<SolverState>(path);
      // Caffe writes current_step last, so a file without it is truncated. crema's own fields
      // follow it.
      Require(state->message_.has_current_step() || path.ends_with(".h5"), path, ": is cut short");
      Require(!StoredWeights::Read(state->weights_path()).empty(), state->weights_path(),
              ": has no layers");
      return state;
    } catch (const Error& error) {
      LOG(WARNING) << "passing over a snapshot: " << error.what();
    }
  }
  Require(states.empty(), prefix, ": none of its ", states.size(),
          " snapshots is whole; remove them to start again");
  return nullptr;
}

void SolverState::Write(const std::string& path, proto::SolverState progress,
                        const History& history) {
  progress.set_format_version(kFormatVersion);
  if (path.ends_with(".h5")) return WriteHdf5(path, std::move(progress), history);
  for (const std::shared_ptr<Blob>& blob : history) blob->Store(*progress.add_history());
  WriteBinaryProto(path, progress);
}

std::optional<uint64_t> SolverState::seed() const {
  return message_.has_random_seed() ? std::optional(message_.random_seed()) : std::nullopt;
}

std::string SolverState::weights_path() const {
  const fs::path written = message_.learned_net();
  const fs::path beside = fs::path(path_).replace_filename(written.filename());
  std::error_code ignored;
  return fs::exists(beside, ignored) ? beside : written;
}

void SolverState::LoadHistory(const History& history, const Model& model) const {
  // A release that learned the layers' stored factors (see Layer::takes_stored_factor) also saved
  // history for them. Those blobs are skipped.
  std::vector<bool> is_factor;
  for (int layer = 0, weight = 0; layer < std::ssize(model.layers); ++layer) {
    if (model.layers[layer].takes_factor()) is_factor.push_back(true);
    for (; weight < std::ssize(model.weights) && model.weights[weight].owner == layer; ++weight)
      is_factor.push_back(false);
  }
  const bool has_factors = !is_factor.empty() && message_.history_size() > std::ssize(history) &&
                           message_.history_size() % is_factor.size() == 0;
  std::vector<const proto::BlobProto*> stored;
  for (int i = 0; i < message_.history_size(); ++i) {
    if (!has_factors || !is_factor[i % is_factor.size()]) stored.push_back(&message_.history(i));
  }
  WithErrorContext(path_, [&] {
    Require(stored.size() == history.size(), "has ", stored.size(),
            " history blobs, but this net and solver type need ", history.size());
    for (size_t i = 0; i < stored.size(); ++i) history[i]->Load(*stored[i]);
  });
}

void StoreCarried(const Net& net, proto::SolverState& state) {
  for (const ModelLayer& declared : net.model().layers) {
    for (const auto& blob : declared.carried) {
      Tensor carried{nullptr, blob->shape(), blob->dtype()};
      const std::string own(static_cast<const char*>(blob->data().ReadHost()), carried.bytes());
      std::string all;
      Group* group = net.context().group.get();
      for (const std::string& part : group ? group->Gather(own) : std::vector{own}) all += part;
      carried.data = all.data();
      carried.shape = OfAllRanks(carried.shape, net);
      StoreValues(carried, nullptr, *state.add_carried());
    }
  }
}

void SolverState::LoadCarried(Net& net) const {
  int next = 0;
  for (const ModelLayer& declared : net.model().layers) {
    for (const auto& blob : declared.carried) {
      const Tensor carried{blob->data().WriteDevice(), blob->shape(), blob->dtype()};
      // Caffe's files have no carried state. One saved for another number of streams is skipped.
      if (next == message_.carried_size()) return;
      const proto::BlobProto& stored = message_.carried(next++);
      const Shape whole = OfAllRanks(carried.shape, net);
      if (WithErrorContext(path_, [&] { return ShapeOf(stored); }) != whole) continue;
      std::vector<std::byte> host(whole.count() * SizeOf(carried.dtype));
      LoadValues(stored, {host.data(), whole, carried.dtype});
      net.context().device->Upload(carried.data, &host[net.context().ranks().own * carried.bytes()],
                                   carried.bytes());
    }
  }
}

}  // namespace crema
