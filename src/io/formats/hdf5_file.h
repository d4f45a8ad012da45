#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/tensor.h"

namespace crema {
namespace proto {
class BlobProto;
}

// An HDF5 file of named arrays. Names may have slashes, which make groups. Tensors are in host
// memory, and are converted from and to the stored type. Errors name the file and the array.
class Hdf5File {
 public:
  static bool Recognizes(const std::string& path);
  static Hdf5File Open(const std::string& path);
  // Creates or overwrites the file at `path`. Errors call it `known_as`.
  static Hdf5File Create(const std::string& path, const std::string& known_as);

  Hdf5File(Hdf5File&&) noexcept;
  Hdf5File& operator=(Hdf5File&&) noexcept;
  ~Hdf5File();

  bool Has(const std::string& name) const;
  Shape ShapeOf(const std::string& name) const;
  // How many entries of the first axis are stored, and perhaps compressed, together.
  int64_t RowsPerChunk(const std::string& name) const;

  // Reads as many entries of the first axis as `rows` has, from `first`.
  void ReadRows(const std::string& name, int64_t first, const Tensor& rows) const;
  void Read(const std::string& name, proto::BlobProto& blob) const;
  int ReadInteger(const std::string& name) const;
  std::string ReadText(const std::string& name) const;

  void AddGroup(const std::string& name);
  void Write(const std::string& name, const Tensor& tensor);
  void WriteInteger(const std::string& name, int value);
  void WriteText(const std::string& name, const std::string& text);
  // Appends rows along the array's first axis, and creates the array if it is missing.
  void Append(const std::string& name, const Tensor& rows);

  // Throws if what was written cannot reach the file.
  void Flush();

 private:
  struct State;
  explicit Hdf5File(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace crema
