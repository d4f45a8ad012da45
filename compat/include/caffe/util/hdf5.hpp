// Helpers for files that a program has opened with HDF5 itself. The program must link the hdf5 and
// hdf5_hl libraries.
#pragma once

#include <hdf5.h>
#include <hdf5_hl.h>

#include "caffe/blob.hpp"

namespace caffe {
namespace detail {
inline hid_t Hdf5TypeOf(float) { return H5T_NATIVE_FLOAT; }
inline hid_t Hdf5TypeOf(double) { return H5T_NATIVE_DOUBLE; }
}  // namespace detail

// Gives the blob the dataset's shape. Without `reshape`, a blob that is not empty must already have
// that shape.
template <typename Dtype>
void hdf5_load_nd_dataset_helper(hid_t file, const char* name, int min_axes, int max_axes,
                                 Blob<Dtype>* blob, bool reshape = true) {
  int axes = 0;
  CREMA_REQUIRE(H5LTfind_dataset(file, name) > 0 && H5LTget_dataset_ndims(file, name, &axes) >= 0)
      << "the HDF5 file has no dataset " << name;
  CREMA_REQUIRE(axes >= min_axes && axes <= max_axes) << name << " has " << axes << " axes";
  vector<hsize_t> sizes(axes);
  H5T_class_t kind = H5T_NO_CLASS;
  H5LTget_dataset_info(file, name, sizes.data(), &kind, nullptr);
  CREMA_REQUIRE(kind == H5T_FLOAT || kind == H5T_INTEGER) << name << " does not hold numbers";
  BlobShape shape;
  for (const hsize_t size : sizes) shape.add_dim(size);
  if (reshape || blob->count() == 0) blob->Reshape(shape);
  CREMA_REQUIRE(vector<hsize_t>(blob->shape().begin(), blob->shape().end()) == sizes)
      << name << " does not have the blob's shape, " << blob->shape_string();
}

template <typename Dtype>
void hdf5_load_nd_dataset(hid_t file, const char* name, int min_axes, int max_axes,
                          Blob<Dtype>* blob, bool reshape = false) {
  hdf5_load_nd_dataset_helper(file, name, min_axes, max_axes, blob, reshape);
  CREMA_REQUIRE(
      H5LTread_dataset(file, name, detail::Hdf5TypeOf(Dtype()), blob->mutable_cpu_data()) >= 0)
      << "cannot read " << name;
}

template <typename Dtype>
void hdf5_save_nd_dataset(hid_t file, const string& name, const Blob<Dtype>& blob,
                          bool write_diff = false) {
  const vector<hsize_t> sizes(blob.shape().begin(), blob.shape().end());
  CREMA_REQUIRE(H5LTmake_dataset(file, name.c_str(), blob.num_axes(), sizes.data(),
                                 detail::Hdf5TypeOf(Dtype()),
                                 write_diff ? blob.cpu_diff() : blob.cpu_data()) >= 0)
      << "cannot write " << name;
}

inline int hdf5_load_int(hid_t place, const string& name) {
  Blob<double> number;
  hdf5_load_nd_dataset(place, name.c_str(), 0, 1, &number);
  CREMA_REQUIRE(number.count() == 1) << name << " is not one number";
  return static_cast<int>(*number.cpu_data());
}

inline void hdf5_save_int(hid_t place, const string& name, int value) {
  const hsize_t size = 1;
  CREMA_REQUIRE(H5LTmake_dataset_int(place, name.c_str(), 1, &size, &value) >= 0)
      << "cannot write " << name;
}

inline string hdf5_load_string(hid_t place, const string& name) {
  int axes = -1;
  H5T_class_t kind = H5T_NO_CLASS;
  size_t bytes = 0;
  H5LTget_dataset_ndims(place, name.c_str(), &axes);
  if (axes == 0) H5LTget_dataset_info(place, name.c_str(), nullptr, &kind, &bytes);
  vector<char> text(bytes + 1);
  CREMA_REQUIRE(kind == H5T_STRING &&
                H5LTread_dataset_string(place, name.c_str(), text.data()) >= 0)
      << "the HDF5 file has no string " << name;
  return text.data();
}

inline void hdf5_save_string(hid_t place, const string& name, const string& text) {
  CREMA_REQUIRE(H5LTmake_dataset_string(place, name.c_str(), text.c_str()) >= 0)
      << "cannot write " << name;
}

inline int hdf5_get_num_links(hid_t group) {
  H5G_info_t info;
  CREMA_REQUIRE(H5Gget_info(group, &info) >= 0) << "cannot read an HDF5 group";
  return static_cast<int>(info.nlinks);
}

inline string hdf5_get_name_by_idx(hid_t group, int index) {
  const auto read = [&](char* name, size_t bytes) {
    return H5Lget_name_by_idx(group, ".", H5_INDEX_NAME, H5_ITER_NATIVE, index, name, bytes,
                              H5P_DEFAULT);
  };
  const ssize_t length = read(nullptr, 0);
  CREMA_REQUIRE(length >= 0) << "the HDF5 group has no entry " << index;
  vector<char> name(length + 1);
  read(name.data(), name.size());
  return name.data();
}

}  // namespace caffe
