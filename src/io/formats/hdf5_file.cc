#include "io/formats/hdf5_file.h"

#include <hdf5.h>

#include <algorithm>
#include <climits>
#include <filesystem>
#include <map>

#include "core/check.h"
#include "io/files.h"
#include "proto/blob.pb.h"

namespace crema {
namespace {

constexpr size_t kMaxTextLength = 1 << 30;

// Owns the id of an HDF5 object of any kind.
class Handle {
 public:
  explicit Handle(hid_t id) : id_(id) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, -1)) {}
  ~Handle() {
    if (id_ >= 0) H5Idec_ref(id_);
  }
  operator hid_t() const { return id_; }  // NOLINT(google-explicit-constructor)

 private:
  hid_t id_;
};

// Stops HDF5 from printing its own errors, which is a per-thread setting. It also disables HDF5's
// cleanup at exit, which crashes on a file that could not be closed.
void Quieten() {
  H5dont_atexit();
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

hid_t TypeOf(DType dtype) {
  return dtype == DType::kFloat64 ? H5T_NATIVE_DOUBLE : H5T_NATIVE_FLOAT;
}

std::vector<hsize_t> Sizes(const Shape& shape) { return {shape.begin(), shape.end()}; }

Handle SpaceOf(const Shape& shape) {
  return Handle(H5Screate_simple(shape.num_axes(), Sizes(shape).data(), nullptr));
}

Handle MakingGroups() {
  Handle settings(H5Pcreate(H5P_LINK_CREATE));
  H5Pset_create_intermediate_group(settings, 1);
  return settings;
}

// Selects rows[0] rows of `array`, starting at row `first`.
Handle RowsOf(hid_t array, int64_t first, const Shape& rows) {
  Handle space(H5Dget_space(array));
  std::vector<hsize_t> start(rows.num_axes());
  start[0] = first;
  H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), nullptr, Sizes(rows).data(), nullptr);
  return space;
}

}  // namespace

struct Hdf5File::State {
  std::string path;
  Handle file;
  std::map<std::string, Handle> arrays;  // Datasets stay open, to keep their chunk caches.

  void Check(int64_t status, const char* verb, const std::string& name) const {
    Require(status >= 0, path, ": cannot ", verb, ' ', Quoted(name));
  }

  hid_t Array(const std::string& name) {
    Quieten();
    if (const auto found = arrays.find(name); found != arrays.end()) return found->second;
    Handle array(H5Dopen2(file, name.c_str(), H5P_DEFAULT));
    Require(array >= 0, path, ": has no dataset ", Quoted(name));
    return arrays.emplace(name, std::move(array)).first->second;
  }

  Handle NewArray(const std::string& name, hid_t type, hid_t space,
                  hid_t settings = H5P_DEFAULT) const {
    Quieten();
    Handle array(
        H5Dcreate2(file, name.c_str(), type, space, MakingGroups(), settings, H5P_DEFAULT));
    Check(array, "create", name);
    return array;
  }

  void Write(const std::string& name, hid_t type, const Shape& shape, const void* values) const {
    Check(
        H5Dwrite(NewArray(name, type, SpaceOf(shape)), type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values),
        "write", name);
  }

  void Read(const std::string& name, hid_t type, void* values) {
    Check(H5Dread(Array(name), type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values), "read", name);
  }
};

Hdf5File::Hdf5File(std::unique_ptr<State> state) : state_(std::move(state)) {}
Hdf5File::Hdf5File(Hdf5File&&) noexcept = default;
Hdf5File& Hdf5File::operator=(Hdf5File&&) noexcept = default;
Hdf5File::~Hdf5File() = default;

bool Hdf5File::Recognizes(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored))
    return false;  // Probing a pipe would consume its bytes.
  Quieten();
  return H5Fis_hdf5(path.c_str()) > 0;
}

Hdf5File Hdf5File::Open(const std::string& path) {
  File::OpenToRead(path);  // Its errors are clearer than HDF5's.
  Quieten();
  Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
  Require(file >= 0, path, ": is not an HDF5 file, or is damaged, cut short or being written");
  return Hdf5File(std::make_unique<State>(State{path, std::move(file)}));
}

Hdf5File Hdf5File::Create(const std::string& path, const std::string& known_as) {
  Quieten();
  Handle file(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT));
  Require(file >= 0, known_as, ": cannot write");
  return Hdf5File(std::make_unique<State>(State{known_as, std::move(file)}));
}

bool Hdf5File::Has(const std::string& name) const {
  Quieten();
  return H5Lexists(state_->file, name.c_str(), H5P_DEFAULT) > 0;
}

Shape Hdf5File::ShapeOf(const std::string& name) const {
  const hid_t array = state_->Array(name);
  const H5T_class_t kind = H5Tget_class(Handle(H5Dget_type(array)));
  Require(kind == H5T_FLOAT || kind == H5T_INTEGER, state_->path, ": ", Quoted(name),
          " does not hold numbers");
  std::vector<hsize_t> sizes(H5S_MAX_RANK);
  const int rank = H5Sget_simple_extent_dims(Handle(H5Dget_space(array)), sizes.data(), nullptr);
  state_->Check(rank, "read", name);
  return WithErrorContext(state_->path, [&] {
    return Shape(std::vector<int64_t>(sizes.begin(), sizes.begin() + rank));
  });
}

int64_t Hdf5File::RowsPerChunk(const std::string& name) const {
  const Handle settings(H5Dget_create_plist(state_->Array(name)));
  hsize_t rows = 1;
  if (H5Pget_layout(settings) == H5D_CHUNKED) H5Pget_chunk(settings, 1, &rows);
  return std::max<int64_t>(static_cast<int64_t>(rows), 1);
}

void Hdf5File::ReadRows(const std::string& name, int64_t first, const Tensor& rows) const {
  const hid_t array = state_->Array(name);
  state_->Check(H5Dread(array, TypeOf(rows.dtype), SpaceOf(rows.shape),
                        RowsOf(array, first, rows.shape), H5P_DEFAULT, rows.data),
                "read", name);
}

void Hdf5File::Read(const std::string& name, proto::BlobProto& blob) const {
  const Shape shape = ShapeOf(name);
  Require(shape.count() <= INT_MAX, state_->path, ": ", Quoted(name),
          " is past the limit of 2^31 values");
  const auto count = static_cast<int>(shape.count());
  // A dataset that was never written takes no room, so a tiny file could ask for all the memory.
  // Even zeros, compressed, come to only a few hundred values for each byte.
  constexpr hsize_t kMostValuesPerByte = 1 << 16;
  Require(count / kMostValuesPerByte <= H5Dget_storage_size(state_->Array(name)), state_->path,
          ": ", Quoted(name), " has the shape ", shape, ", but its values are missing");
  blob.mutable_shape()->mutable_dim()->Assign(shape.begin(), shape.end());
  if (H5Tget_size(Handle(H5Dget_type(state_->Array(name)))) > sizeof(float)) {
    blob.mutable_double_data()->Resize(count, 0);
    state_->Read(name, H5T_NATIVE_DOUBLE, blob.mutable_double_data()->mutable_data());
  } else {
    blob.mutable_data()->Resize(count, 0);
    state_->Read(name, H5T_NATIVE_FLOAT, blob.mutable_data()->mutable_data());
  }
}

int Hdf5File::ReadInteger(const std::string& name) const {
  Require(ShapeOf(name).count() == 1, state_->path, ": ", Quoted(name), " is not one number");
  int value = 0;
  state_->Read(name, H5T_NATIVE_INT, &value);
  return value;
}

std::string Hdf5File::ReadText(const std::string& name) const {
  const hid_t array = state_->Array(name);
  const Handle type(H5Dget_type(array));
  Require(H5Tget_class(type) == H5T_STRING && H5Tis_variable_str(type) == 0 &&
              H5Tget_size(type) <= kMaxTextLength &&
              H5Sget_simple_extent_npoints(Handle(H5Dget_space(array))) == 1,
          state_->path, ": ", Quoted(name), " is not a string of fixed length");
  std::string text(H5Tget_size(type), '\0');
  state_->Read(name, type, text.data());
  return text.substr(0, text.find('\0'));
}

void Hdf5File::AddGroup(const std::string& name) {
  if (Has(name)) return;
  state_->Check(
      Handle(H5Gcreate2(state_->file, name.c_str(), MakingGroups(), H5P_DEFAULT, H5P_DEFAULT)),
      "create", name);
}

void Hdf5File::Write(const std::string& name, const Tensor& tensor) {
  state_->Write(name, TypeOf(tensor.dtype), tensor.shape, tensor.data);
}

void Hdf5File::WriteInteger(const std::string& name, int value) {
  state_->Write(name, H5T_NATIVE_INT, {1}, &value);
}

void Hdf5File::WriteText(const std::string& name, const std::string& text) {
  const Handle type(H5Tcopy(H5T_C_S1));
  H5Tset_size(type, text.size() + 1);
  state_->Write(name, type, {}, text.c_str());
}

void Hdf5File::Append(const std::string& name, const Tensor& rows) {
  const int rank = rows.shape.num_axes();
  if (!Has(name)) {
    std::vector<hsize_t> most = Sizes(rows.shape);
    const Handle settings(H5Pcreate(H5P_DATASET_CREATE));
    H5Pset_chunk(settings, rank, most.data());
    most[0] = H5S_UNLIMITED;
    const Handle space(H5Screate_simple(rank, Sizes(rows.shape.With(0, 0)).data(), most.data()));
    state_->NewArray(name, TypeOf(rows.dtype), space, settings);
  }
  const Shape before = ShapeOf(name);
  Require(before.With(0, rows.shape[0]) == rows.shape, state_->path, ": ", Quoted(name),
          " has shape ", before, ", so it cannot take rows of shape ", rows.shape);
  const hid_t array = state_->Array(name);
  state_->Check(H5Dset_extent(array, Sizes(before.With(0, before[0] + rows.shape[0])).data()),
                "lengthen", name);
  state_->Check(H5Dwrite(array, TypeOf(rows.dtype), SpaceOf(rows.shape),
                         RowsOf(array, before[0], rows.shape), H5P_DEFAULT, rows.data),
                "write", name);
}

void Hdf5File::Flush() {
  Require(H5Fflush(state_->file, H5F_SCOPE_LOCAL) >= 0, state_->path, ": cannot write");
}

}  // namespace crema
