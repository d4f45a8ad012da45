// .solverstate files, and the names of snapshots.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/proto/definitions.h"
#include "runtime/net.h"

namespace crema {

// Returns the start of the snapshots' paths. Without a snapshot_prefix, that is the solver file's
// path without its extension. If the prefix is a folder, the solver file's stem is appended.
std::string SnapshotPrefix(const SolverDefinition& solver);

// Stores the state that layers carry from one batch to the next, such as an LSTM's. In a job it
// gathers the streams of all ranks, so every rank must call it.
void StoreCarried(const Net& net, proto::SolverState& state);

// The contents of a .solverstate file, which may be a binary protobuf or HDF5.
class SolverState {
 public:
  using History = std::vector<std::shared_ptr<Blob>>;

  explicit SolverState(std::string path);

  // Returns the latest snapshot with this prefix whose state and weights are both intact. Returns
  // null if there are no snapshots, and throws if all of them are damaged.
  static std::unique_ptr<SolverState> Newest(const std::string& prefix);

  // Writes `progress`, with the format's version and the history added. The file is HDF5 if the
  // path ends in ".h5".
  static void Write(const std::string& path, proto::SolverState progress, const History& history);

  const std::string& path() const { return path_; }
  int iteration() const { return message_.iter(); }
  const proto::SolverState& message() const { return message_; }
  // Returns nullopt for Caffe's own files, which store no seed.
  std::optional<uint64_t> seed() const;
  // Returns the weights file in this state's folder, so that the pair can be moved. If there is
  // none, returns the path that the weights were written to.
  std::string weights_path() const;

  void LoadHistory(const History& history, const Model& model) const;
  void LoadCarried(Net& net) const;

 private:
  std::string path_;
  proto::SolverState message_;
};

}  // namespace crema
