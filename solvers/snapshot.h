// .solverstate files, and the names of snapshots.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/proto/definitions.h"
#include "runtime/net.h"

namespace crema {

// What a snapshot's name begins with. Without a snapshot_prefix it is the solver file's path less
// its extension; if the prefix names a folder, it is that stem in the folder.
std::string SnapshotPrefix(const SolverDefinition& solver);

// What the net's layers carry from one batch to the next. That of a job has all ranks' streams.
void StoreCarried(const Net& net, proto::SolverState& state);

class SolverState {
 public:
  using History = std::vector<std::shared_ptr<Blob>>;

  explicit SolverState(std::string path);

  // The latest snapshot with this prefix whose two files are whole, or null if there are none at
  // all.
  static std::unique_ptr<SolverState> Newest(const std::string& prefix);

  // Adds the format's version and the history to `progress`. It is in HDF5 if the path ends in
  // ".h5".
  static void Write(const std::string& path, proto::SolverState progress, const History& history);

  const std::string& path() const { return path_; }
  int iteration() const { return message_.iter(); }
  const proto::SolverState& message() const { return message_; }
  // Caffe's own files have none.
  std::optional<uint64_t> seed() const;
  // The weights file beside this one, so that the pair can be moved; or else where it was written.
  std::string weights_path() const;

  void LoadHistory(const History& history, const Model& model) const;
  void LoadCarried(Net& net) const;

 private:
  std::string path_;
  proto::SolverState message_;
};

}  // namespace crema
