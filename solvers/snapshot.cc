#include "solvers/snapshot.h"

#include <filesystem>

#include "io/binary_proto.h"

namespace crema {
namespace {

namespace fs = std::filesystem;

constexpr uint32_t kFormatVersion = 1;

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
  ReadBinaryProto(path_, "a solver state", message_);
  Require(message_.has_iter() && message_.iter() >= 0 && message_.has_learned_net(), path_,
          ": is not a solver state, or is damaged or cut short");
  Require(message_.format_version() <= kFormatVersion, path_, ": has format version ",
          message_.format_version(), ", which needs a newer crema");
}

void SolverState::Write(const std::string& path, proto::SolverState progress,
                        const History& history) {
  progress.set_format_version(kFormatVersion);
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

void SolverState::LoadHistory(const History& history) const {
  Concerning(path_, [&] {
    Require(message_.history_size() == std::ssize(history), "has ", message_.history_size(),
            " history blobs, but this net and solver type need ", history.size());
    for (int i = 0; i < message_.history_size(); ++i) history[i]->Load(message_.history(i));
  });
}

}  // namespace crema
