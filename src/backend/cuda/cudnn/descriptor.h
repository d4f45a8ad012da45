// A typed wrapper around the descriptors of cuDNN's backend API.
#pragma once

#include <cudnn.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "core/dtype.h"

namespace crema::cuda {

void Check(cudnnStatus_t status, const char* action);
cudnnDataType_t CudnnTypeOf(DType dtype);

// cuDNN's tag for each type of attribute.
constexpr auto TagOf(int64_t) { return CUDNN_TYPE_INT64; }
constexpr auto TagOf(bool) { return CUDNN_TYPE_BOOLEAN; }
constexpr auto TagOf(char) { return CUDNN_TYPE_CHAR; }
constexpr auto TagOf(float) { return CUDNN_TYPE_FLOAT; }
constexpr auto TagOf(double) { return CUDNN_TYPE_DOUBLE; }
constexpr auto TagOf(const void*) { return CUDNN_TYPE_VOID_PTR; }
constexpr auto TagOf(cudnnHandle_t) { return CUDNN_TYPE_HANDLE; }
constexpr auto TagOf(cudnnDataType_t) { return CUDNN_TYPE_DATA_TYPE; }
constexpr auto TagOf(cudnnConvolutionMode_t) { return CUDNN_TYPE_CONVOLUTION_MODE; }
constexpr auto TagOf(cudnnPointwiseMode_t) { return CUDNN_TYPE_POINTWISE_MODE; }
constexpr auto TagOf(cudnnBackendHeurMode_t) { return CUDNN_TYPE_HEUR_MODE; }
constexpr auto TagOf(cudnnBackendNumericalNote_t) { return CUDNN_TYPE_NUMERICAL_NOTE; }
constexpr auto TagOf(cudnnBackendBehaviorNote_t) { return CUDNN_TYPE_BEHAVIOR_NOTE; }

// Copies share one cuDNN descriptor. A descriptor keeps alive any others that are its attributes.
class Descriptor {
 public:
  using Attribute = cudnnBackendAttributeName_t;

  explicit Descriptor(cudnnBackendDescriptorType_t type);

  cudnnBackendDescriptor_t get() const { return state_->handle; }

  template <class T>
  Descriptor& Set(Attribute name, const T& value) {
    return SetRaw(name, TagOf(value), 1, &value);
  }
  template <class T>
  Descriptor& Set(Attribute name, const std::vector<T>& values) {
    return SetRaw(name, TagOf(T{}), std::ssize(values), values.data());
  }
  Descriptor& Set(Attribute name, const Descriptor& value) { return Set(name, std::vector{value}); }
  Descriptor& Set(Attribute name, const std::vector<Descriptor>& values);

  // False if cuDNN does not support what has been described.
  bool TryFinalize() { return cudnnBackendFinalize(get()) == CUDNN_STATUS_SUCCESS; }
  Descriptor& Finalize();

  template <class T>
  std::vector<T> Get(Attribute name, int64_t most = 1) const {
    std::vector<T> values(most);
    values.resize(GetRaw(name, TagOf(T{}), most, values.data()));
    return values;
  }
  std::vector<Descriptor> GetDescriptors(Attribute name, cudnnBackendDescriptorType_t type,
                                         int64_t most = 1) const;

 private:
  struct State {
    ~State() { cudnnBackendDestroyDescriptor(handle); }
    cudnnBackendDescriptor_t handle = nullptr;
    std::vector<Descriptor> attributes;
  };

  Descriptor& SetRaw(Attribute name, cudnnBackendAttributeType_t tag, int64_t count,
                     const void* values);
  int64_t GetRaw(Attribute name, cudnnBackendAttributeType_t tag, int64_t most, void* values) const;

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace crema::cuda
