#include "backend/cuda/cudnn/descriptor.h"

#include <algorithm>
#include <array>

#include "core/check.h"

namespace crema::cuda {
namespace {

std::vector<cudnnBackendDescriptor_t> HandlesOf(const std::vector<Descriptor>& descriptors) {
  std::vector<cudnnBackendDescriptor_t> handles(descriptors.size());
  std::ranges::transform(descriptors, handles.begin(), &Descriptor::get);
  return handles;
}

}  // namespace

void Check(cudnnStatus_t status, const char* action) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  std::array<char, 512> detail{};
  cudnnGetLastErrorString(detail.data(), detail.size());
  Fail("cuDNN cannot ", action, ": ", cudnnGetErrorString(status), ' ', detail.data());
}

cudnnDataType_t CudnnTypeOf(DType dtype) {
  switch (dtype) {
    case DType::kFloat64:
      return CUDNN_DATA_DOUBLE;
    case DType::kBFloat16:
      return CUDNN_DATA_BFLOAT16;
    case DType::kFloat16:
      return CUDNN_DATA_HALF;
    case DType::kUInt8:
      Fail("int8 runs only on the CPU");
    case DType::kFloat32:
      break;
  }
  return CUDNN_DATA_FLOAT;
}

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) {
  Check(cudnnBackendCreateDescriptor(type, &state_->handle), "create a descriptor");
}

Descriptor& Descriptor::Set(Attribute name, const std::vector<Descriptor>& values) {
  state_->attributes.insert(state_->attributes.end(), values.begin(), values.end());
  return SetRaw(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::ssize(values), HandlesOf(values).data());
}

Descriptor& Descriptor::SetRaw(Attribute name, cudnnBackendAttributeType_t tag, int64_t count,
                               const void* values) {
  Check(cudnnBackendSetAttribute(get(), name, tag, count, values), "set an attribute");
  return *this;
}

Descriptor& Descriptor::Finalize() {
  Check(cudnnBackendFinalize(get()), "finalize a descriptor");
  return *this;
}

int64_t Descriptor::GetRaw(Attribute name, cudnnBackendAttributeType_t tag, int64_t most,
                           void* values) const {
  int64_t count = 0;
  Check(cudnnBackendGetAttribute(get(), name, tag, most, &count, values), "read an attribute");
  return std::min(count, most);
}

// cuDNN fills descriptors that the caller has created.
std::vector<Descriptor> Descriptor::GetDescriptors(Attribute name,
                                                   cudnnBackendDescriptorType_t type,
                                                   int64_t most) const {
  std::vector<Descriptor> values;
  while (std::ssize(values) < most) values.emplace_back(type).state_->attributes.push_back(*this);
  const int64_t count = GetRaw(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, HandlesOf(values).data());
  values.erase(values.begin() + count, values.end());
  return values;
}

}  // namespace crema::cuda
