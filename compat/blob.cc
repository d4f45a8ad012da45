#include "caffe/blob.hpp"

#include <boost/make_shared.hpp>
#include <numeric>

#include "caffe/util/math_functions.hpp"
#include "compat/blob_state.h"
#include "compat/messages.h"
#include "compat/mode.h"
#include "io/proto/stored_blob.h"
#include "proto/blob.pb.h"

namespace caffe {
namespace {

using detail::BlobState;

void RequireIntCount(const crema::Shape& shape) {
  crema::Require(shape.count() <= INT_MAX, "a blob of shape ", shape,
                 " is too large for Caffe's API, which counts in ints");
}

bool HasShape(const BlobProto& stored, const vector<int>& shape) {
  if (!stored.has_num() && !stored.has_channels() && !stored.has_height() && !stored.has_width())
    return std::ranges::equal(shape, stored.shape().dim());
  vector<int> padded = shape;
  while (padded.size() < 4) padded.insert(padded.begin(), 1);
  return padded == vector{stored.num(), stored.channels(), stored.height(), stored.width()};
}

}  // namespace

// A blob of integers or booleans is stored in a crema::Blob of floats, with four bytes per element.
template <typename Dtype>
Blob<Dtype>::Blob() : state_(BlobState::Alone(detail::DeviceForBlob(), detail::kTypeOf<Dtype>)) {}

template <typename Dtype>
Blob<Dtype>::Blob(int num, int channels, int height, int width) : Blob() {
  Reshape(num, channels, height, width);
}

template <typename Dtype>
Blob<Dtype>::Blob(const vector<int>& shape) : Blob() {
  Reshape(shape);
}

template <typename Dtype>
Blob<Dtype>::Blob(std::shared_ptr<BlobState> state) {
  Follow(std::move(state));
}

template <typename Dtype>
void Blob<Dtype>::Follow(std::shared_ptr<BlobState> state) {
  const crema::Shape& shape = state->blob().shape();
  RequireIntCount(shape);
  if (state != state_) data_ = diff_ = nullptr;
  state_ = std::move(state);
  shape_.assign(shape.begin(), shape.end());
  count_ = static_cast<int>(shape.count());
}

template <typename Dtype>
void Blob<Dtype>::Reshape(const vector<int>& shape) {
  const crema::Shape wanted(vector<int64_t>(shape.begin(), shape.end()));
  RequireIntCount(wanted);
  if (wanted != state_->blob().shape()) {
    state_->BeforeWrite();
    state_->Touched().Reshape(wanted);
  }
  Follow(state_);
}

template <typename Dtype>
void Blob<Dtype>::ReshapeToMessage(const google::protobuf::Message& shape) {
  const auto stored = detail::Converted<BlobShape>(shape);
  RequireIntCount(crema::Shape(vector<int64_t>(stored.dim().begin(), stored.dim().end())));
  Reshape(vector<int>(stored.dim().begin(), stored.dim().end()));
}

template <typename Dtype>
void Blob<Dtype>::Refuse(const char* what, int value) const {
  crema::Fail("the ", what, ' ', value, " is out of range for a blob of shape ", shape_string());
}

template <typename Dtype>
string Blob<Dtype>::shape_string() const {
  string text;
  for (const int size : shape_) text += crema::Text(size, ' ');
  return crema::Text(text, '(', count_, ')');
}

template <typename Dtype>
int Blob<Dtype>::count(int first_axis, int last_axis) const {
  if (last_axis > num_axes()) Refuse("axis", last_axis);
  if (first_axis < 0 || first_axis > last_axis) Refuse("axis", first_axis);
  return std::accumulate(shape_.begin() + first_axis, shape_.begin() + last_axis, 1,
                         std::multiplies{});
}

template <typename Dtype>
int Blob<Dtype>::offset(const vector<int>& indices) const {
  if (indices.size() > shape_.size()) Refuse("axis", num_axes());
  int offset = 0;
  for (size_t axis = 0; axis < shape_.size(); ++axis) {
    const int index = axis < indices.size() ? indices[axis] : 0;
    if (index < 0 || index >= shape_[axis]) Refuse("index", index);
    offset = offset * shape_[axis] + index;
  }
  return offset;
}

template <typename Dtype>
const Dtype* Blob<Dtype>::cpu_data() const {
  return static_cast<const Dtype*>(state_->ReadHost(/*is_diff=*/false));
}

template <typename Dtype>
const Dtype* Blob<Dtype>::cpu_diff() const {
  return static_cast<const Dtype*>(state_->ReadHost(/*is_diff=*/true));
}

template <typename Dtype>
Dtype* Blob<Dtype>::mutable_cpu_data() {
  return static_cast<Dtype*>(state_->WriteHost(/*is_diff=*/false));
}

template <typename Dtype>
Dtype* Blob<Dtype>::mutable_cpu_diff() {
  return static_cast<Dtype*>(state_->WriteHost(/*is_diff=*/true));
}

template <typename Dtype>
const int* Blob<Dtype>::gpu_shape() const {
  if (!gpu_shape_) gpu_shape_ = std::make_unique<Blob<int>>();
  gpu_shape_->Reshape(vector<int>{num_axes()});
  std::ranges::copy(shape_, gpu_shape_->mutable_cpu_data());
  return gpu_shape_->gpu_data();
}

template <typename Dtype>
const Dtype* Blob<Dtype>::gpu_data() const {
  return static_cast<const Dtype*>(state_->ReadGpu(/*is_diff=*/false));
}

template <typename Dtype>
const Dtype* Blob<Dtype>::gpu_diff() const {
  return static_cast<const Dtype*>(state_->ReadGpu(/*is_diff=*/true));
}

template <typename Dtype>
Dtype* Blob<Dtype>::mutable_gpu_data() {
  return static_cast<Dtype*>(state_->WriteGpu(/*is_diff=*/false));
}

template <typename Dtype>
Dtype* Blob<Dtype>::mutable_gpu_diff() {
  return static_cast<Dtype*>(state_->WriteGpu(/*is_diff=*/true));
}

template <typename Dtype>
void Blob<Dtype>::set_gpu_data(Dtype* data) {
  state_->BorrowGpu(data);
}

template <typename Dtype>
void Blob<Dtype>::Update() {
  const Dtype* diff = cpu_diff();
  caffe_axpy(count_, static_cast<Dtype>(-1), diff, static_cast<Dtype*>(state_->LendHost().get()));
}

template <typename Dtype>
Dtype Blob<Dtype>::asum_data() const {
  return caffe_cpu_asum(count_, cpu_data());
}

template <typename Dtype>
Dtype Blob<Dtype>::asum_diff() const {
  return caffe_cpu_asum(count_, cpu_diff());
}

template <typename Dtype>
Dtype Blob<Dtype>::sumsq_data() const {
  return caffe_cpu_dot(count_, cpu_data(), cpu_data());
}

template <typename Dtype>
Dtype Blob<Dtype>::sumsq_diff() const {
  return caffe_cpu_dot(count_, cpu_diff(), cpu_diff());
}

template <typename Dtype>
void Blob<Dtype>::scale_data(Dtype factor) {
  caffe_scal(count_, factor, mutable_cpu_data());
}

template <typename Dtype>
void Blob<Dtype>::scale_diff(Dtype factor) {
  caffe_scal(count_, factor, mutable_cpu_diff());
}

template <typename Dtype>
void Blob<Dtype>::CopyFrom(const Blob& source, bool copy_diff, bool reshape) {
  if (reshape) ReshapeLike(source);
  crema::Require(shape_ == source.shape(), "cannot copy a blob of shape ", source.shape_string(),
                 " to one of ", shape_string());
  std::copy_n(copy_diff ? source.cpu_diff() : source.cpu_data(), count_,
              copy_diff ? mutable_cpu_diff() : mutable_cpu_data());
}

template <typename Dtype>
void Blob<Dtype>::ShareData(const Blob& other) {
  state_->ShareData(*other.state_);
}

template <typename Dtype>
void Blob<Dtype>::ShareDiff(const Blob& other) {
  state_->ShareDiff(*other.state_);
}

template <typename Dtype>
const shared_ptr<SyncedMemory>& Blob<Dtype>::Memory(shared_ptr<SyncedMemory>& view,
                                                    bool is_diff) const {
  if (!view) view = boost::make_shared<SyncedMemory>(state_, is_diff);
  return view;
}

template <typename Dtype>
void Blob<Dtype>::BorrowData(Dtype* data, const std::shared_ptr<void>& owner) {
  state_->BorrowHost(data, owner ? std::shared_ptr<void>(owner, data) : nullptr);
}

template <typename Dtype>
bool Blob<Dtype>::HasShapeOfMessage(const google::protobuf::Message& proto) const {
  return HasShape(detail::Converted<BlobProto>(proto), shape_);
}

template <typename Dtype>
void Blob<Dtype>::FromMessage(const google::protobuf::Message& proto, bool reshape) {
  auto stored = detail::Converted<crema::proto::BlobProto>(proto);
  crema::UnpackRawData(stored);
  const crema::Shape shape = crema::ShapeOf(stored);
  crema::Require(reshape || HasShapeOfMessage(proto), "the stored shape is ", shape,
                 ", but the blob's is ", shape_string());
  if (reshape) Reshape(vector<int>(shape.begin(), shape.end()));
  const auto load = [&](const auto& values, Dtype* (Blob::*to)()) {
    if (values.empty()) return;
    crema::Require(values.size() == count_, "a blob of shape ", shape, " holds ", values.size(),
                   " values in its data or its diff");
    std::copy(values.begin(), values.end(), (this->*to)());
  };
  load(stored.data(), &Blob::mutable_cpu_data);
  load(stored.double_data(), &Blob::mutable_cpu_data);
  load(stored.diff(), &Blob::mutable_cpu_diff);
  load(stored.double_diff(), &Blob::mutable_cpu_diff);
}

template <typename Dtype>
void Blob<Dtype>::ToMessage(google::protobuf::Message* proto, bool write_diff) const {
  auto* stored = dynamic_cast<BlobProto*>(proto);
  if (!stored) {
    BlobProto own;
    ToMessage(&own, write_diff);
    return detail::Convert(own, *proto);
  }
  stored->Clear();
  stored->mutable_shape()->mutable_dim()->Add(shape_.begin(), shape_.end());
  const auto store = [&](auto* data, auto* diff) {
    data->Add(cpu_data(), cpu_data() + count_);
    if (write_diff) diff->Add(cpu_diff(), cpu_diff() + count_);
  };
  std::is_same_v<Dtype, float>
      ? store(stored->mutable_data(), stored->mutable_diff())
      : store(stored->mutable_double_data(), stored->mutable_double_diff());
}

template class Blob<float>;
template class Blob<double>;
template class Blob<bool>;
template class Blob<int>;
template class Blob<unsigned int>;

}  // namespace caffe
