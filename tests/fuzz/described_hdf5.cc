#include "tests/fuzz/described_hdf5.h"

#include <hdf5.h>

#include <algorithm>
#include <iterator>
#include <sstream>
#include <vector>

namespace crema {
namespace {

class Writer {
 public:
  Writer() {
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
    const hid_t access = Own(H5Pcreate(H5P_FILE_ACCESS));
    H5Pset_fapl_core(access, 1 << 16, /*backing_store=*/false);
    file_ = Own(H5Fcreate("described", H5F_ACC_TRUNC, H5P_DEFAULT, access));
    links_ = Own(H5Pcreate(H5P_LINK_CREATE));
    H5Pset_create_intermediate_group(links_, 1);
  }
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() { std::for_each(owned_.rbegin(), owned_.rend(), H5Idec_ref); }

  // Whatever the library refuses is left out.
  void Add(const std::string& line) {
    std::istringstream words(line);
    std::string name, value;
    char kind = 0;
    uint16_t chunk_rows = 0;
    words >> name >> kind >> value >> chunk_rows;
    std::vector<hsize_t> sizes(std::istream_iterator<uint32_t>(words), {});
    if (kind == 'g') {
      Own(H5Gcreate2(file_, name.c_str(), links_, H5P_DEFAULT, H5P_DEFAULT));
    } else if (kind == 'l') {
      H5Lcreate_soft(value.c_str(), file_, name.c_str(), links_, H5P_DEFAULT);
    } else {
      AddDataset(name, kind, value, chunk_rows, sizes);
    }
  }

  std::string Bytes() const {
    H5Fflush(file_, H5F_SCOPE_LOCAL);
    std::string bytes(std::max<ssize_t>(H5Fget_file_image(file_, nullptr, 0), 0), '\0');
    H5Fget_file_image(file_, bytes.data(), bytes.size());
    return bytes;
  }

 private:
  hid_t Own(hid_t id) { return id < 0 ? id : owned_.emplace_back(id); }

  hid_t TypeOf(char kind, size_t text_size) {
    if (kind == 's' || kind == 'v') {
      const hid_t type = Own(H5Tcopy(H5T_C_S1));
      H5Tset_size(type, kind == 's' ? text_size : H5T_VARIABLE);
      return type;
    }
    return kind == 'b'   ? H5T_STD_U8LE
           : kind == 'i' ? H5T_STD_I64BE
           : kind == 'd' ? H5T_IEEE_F64LE
                         : H5T_IEEE_F32LE;
  }

  void AddDataset(const std::string& name, char kind, const std::string& value, hsize_t chunk_rows,
                  const std::vector<hsize_t>& sizes) {
    double count = 1;
    for (const hsize_t size : sizes) count *= static_cast<double>(std::max<hsize_t>(size, 1));
    if (count > 0x1p50) return;  // The library's own sizes would overflow.
    const auto rank = static_cast<int>(sizes.size());
    const hid_t type = TypeOf(kind, value.size() + 1),
                settings = Own(H5Pcreate(H5P_DATASET_CREATE)),
                space = Own(kind == 'n' ? H5Screate(H5S_NULL)
                                        : H5Screate_simple(rank, sizes.data(), nullptr));
    if (chunk_rows > 0 && rank > 0 && std::ranges::min(sizes) > 0) {
      std::vector<hsize_t> chunk = sizes;
      chunk[0] = std::min(chunk_rows, sizes[0]);
      H5Pset_chunk(settings, rank, chunk.data());
      H5Pset_deflate(settings, 1);
    }
    const hid_t dataset =
        Own(H5Dcreate2(file_, name.c_str(), type, space, links_, settings, H5P_DEFAULT));
    if (count > kMaxDescribedValues) return;
    const std::vector<double> numbers(static_cast<size_t>(count),
                                      std::strtod(value.c_str(), nullptr));
    if (kind == 's' && count == 1) {
      H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, value.c_str());
    } else {
      H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, numbers.data());
    }
  }

  std::vector<hid_t> owned_;
  hid_t file_, links_;
};

}  // namespace

std::string DescribedHdf5(std::string_view description) {
  Writer writer;
  std::istringstream lines{std::string(description)};
  for (std::string line; std::getline(lines, line);) writer.Add(line);
  return writer.Bytes();
}

}  // namespace crema
