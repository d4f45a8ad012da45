// .solverstate files, and the names of snapshots.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/definitions.h"
#include "runtime/blob.h"

namespace crema {

// What a snapshot's name begins with. Without a snapshot_prefix it is the solver file's path less
// its extension; if the prefix names a folder, it is that stem in the folder.
std::string SnapshotPrefix(const SolverDefinition& solver);

class SolverState {
 public:
  using History = std::vector<std::shared_ptr<Blob>>;

  explicit SolverState(std::string path);

  // Adds the format's version and the history to `progress`.
  static void Write(const std::string& path, proto::SolverState progress, const History& history);

  const std::string& path() const { return path_; }
  int iteration() const { return message_.iter(); }
  const proto::SolverState& message() const { return message_; }
  // Caffe's own files have none.
  std::optional<uint64_t> seed() const;
  // The weights file beside this one, so that the pair can be moved; or else where it was written.
  std::string weights_path() const;

  void LoadHistory(const History& history) const;

 private:
  std::string path_;
  proto::SolverState message_;
};

}  // namespace crema
