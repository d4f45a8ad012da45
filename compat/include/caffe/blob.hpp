#pragma once

#include "caffe/common.hpp"
#include "caffe/proto/caffe.pb.h"
#include "caffe/syncedmem.hpp"

namespace caffe {

const int kMaxBlobAxes = 32;

// An N-dimensional array of data and diffs. Dtype is float, double, int, unsigned int or bool. A
// pointer to the blob's values is valid until the blob grows.
template <typename Dtype>
class Blob {
 public:
  Blob();
  Blob(int num, int channels, int height, int width);
  explicit Blob(const vector<int>& shape);
  explicit Blob(std::shared_ptr<detail::BlobState> state);
  Blob(const Blob&) = delete;
  Blob& operator=(const Blob&) = delete;

  void Reshape(int num, int channels, int height, int width) {
    Reshape(vector<int>{num, channels, height, width});
  }
  void Reshape(const vector<int>& shape);
  void Reshape(const BlobShape& shape) { ReshapeToMessage(shape); }
  void ReshapeLike(const Blob& other) { Reshape(other.shape()); }

  const vector<int>& shape() const { return shape_; }
  int shape(int axis) const { return shape_[CanonicalAxisIndex(axis)]; }
  string shape_string() const;
  int num_axes() const { return static_cast<int>(shape_.size()); }
  int count() const { return count_; }
  int count(int first_axis, int last_axis) const;
  int count(int first_axis) const { return count(first_axis, num_axes()); }
  int CanonicalAxisIndex(int axis) const {
    if (axis < -num_axes() || axis >= num_axes()) Refuse("axis", axis);
    return axis < 0 ? axis + num_axes() : axis;
  }

  // These accept blobs of up to four axes, and return 1 for a missing axis.
  int LegacyShape(int axis) const {
    if (num_axes() > 4 || axis < -4 || axis >= 4)
      Refuse("axis, of the four that num() to width() see,", axis);
    return axis >= num_axes() || axis < -num_axes() ? 1 : shape(axis);
  }
  int num() const { return LegacyShape(0); }
  int channels() const { return LegacyShape(1); }
  int height() const { return LegacyShape(2); }
  int width() const { return LegacyShape(3); }

  // An index may equal the size of its axis, which gives the end of a range.
  int offset(int n, int c = 0, int h = 0, int w = 0) const {
    const int indices[] = {n, c, h, w};
    int offset = 0;
    for (int axis = 0; axis < 4; ++axis) {
      if (indices[axis] < 0 || indices[axis] > LegacyShape(axis)) Refuse("index", indices[axis]);
      offset = offset * LegacyShape(axis) + indices[axis];
    }
    return offset;
  }
  int offset(const vector<int>& indices) const;
  Dtype data_at(int n, int c, int h, int w) const { return cpu_data()[offset(n, c, h, w)]; }
  Dtype diff_at(int n, int c, int h, int w) const { return cpu_diff()[offset(n, c, h, w)]; }
  Dtype data_at(const vector<int>& indices) const { return cpu_data()[offset(indices)]; }
  Dtype diff_at(const vector<int>& indices) const { return cpu_diff()[offset(indices)]; }

  const Dtype* cpu_data() const;
  const Dtype* cpu_diff() const;
  // A net notices writes to its weights through this pointer, however long the pointer has been
  // kept.
  Dtype* mutable_cpu_data();
  Dtype* mutable_cpu_diff();
  // Uses the caller's memory, until the blob grows.
  void set_cpu_data(Dtype* data) { BorrowData(data, nullptr); }

  // These throw unless the blob is on a GPU. They are safe to use on CUDA's default stream.
  const int* gpu_shape() const;
  const Dtype* gpu_data() const;
  const Dtype* gpu_diff() const;
  Dtype* mutable_gpu_data();
  Dtype* mutable_gpu_diff();
  void set_gpu_data(Dtype* data);

  const shared_ptr<SyncedMemory>& data() const { return Memory(data_, /*is_diff=*/false); }
  const shared_ptr<SyncedMemory>& diff() const { return Memory(diff_, /*is_diff=*/true); }

  // data -= diff
  void Update();
  Dtype asum_data() const;
  Dtype asum_diff() const;
  Dtype sumsq_data() const;
  Dtype sumsq_diff() const;
  void scale_data(Dtype factor);
  void scale_diff(Dtype factor);

  void CopyFrom(const Blob& source, bool copy_diff = false, bool reshape = false);
  // These make this blob use the memory of `other`, which has the same count, until either grows.
  void ShareData(const Blob& other);
  void ShareDiff(const Blob& other);
  void FromProto(const BlobProto& proto, bool reshape = true) { FromMessage(proto, reshape); }
  void ToProto(BlobProto* proto, bool write_diff = false) const { ToMessage(proto, write_diff); }
  bool ShapeEquals(const BlobProto& other) const { return HasShapeOfMessage(other); }

  // The rest is not Caffe's, and not for programs.
  const std::shared_ptr<detail::BlobState>& state() const { return state_; }
  // Makes this object stand for `state`, and takes on that blob's present shape.
  void Follow(std::shared_ptr<detail::BlobState> state);
  // Like set_cpu_data, but for memory that `owner` keeps alive.
  void BorrowData(Dtype* data, const std::shared_ptr<void>& owner);

 private:
  // These take any Message, because a plugin compiles its own BlobShape and BlobProto classes.
  void ReshapeToMessage(const google::protobuf::Message& shape);
  void FromMessage(const google::protobuf::Message& proto, bool reshape);
  void ToMessage(google::protobuf::Message* proto, bool write_diff) const;
  bool HasShapeOfMessage(const google::protobuf::Message& proto) const;

  const shared_ptr<SyncedMemory>& Memory(shared_ptr<SyncedMemory>& view, bool is_diff) const;
  [[noreturn]] void Refuse(const char* what, int value) const;

  std::shared_ptr<detail::BlobState> state_;
  vector<int> shape_;
  int count_ = 0;
  mutable std::unique_ptr<Blob<int>> gpu_shape_;
  mutable shared_ptr<SyncedMemory> data_, diff_;
};

}  // namespace caffe
