// The fixtures of a layer's own tests. Link GTest::gtest_main for a main function.
#pragma once

#include <gtest/gtest.h>

#include "caffe/common.hpp"

// NOLINTBEGIN(misc-unused-using-decls): tests count on them.
using std::cout;
using std::endl;
// NOLINTEND(misc-unused-using-decls)

namespace caffe {

template <typename Type>
struct CPUDevice {
  typedef Type Dtype;
  static const Caffe::Brew device = Caffe::CPU;
};

template <typename Type>
struct GPUDevice {
  typedef Type Dtype;
  static const Caffe::Brew device = Caffe::GPU;
};

template <typename Device>
class MultiDeviceTest : public ::testing::Test {
 public:
  typedef typename Device::Dtype Dtype;

 protected:
  MultiDeviceTest() { Caffe::set_mode(Device::device); }
};

template <typename Dtype>
class CPUDeviceTest : public MultiDeviceTest<CPUDevice<Dtype>> {};
template <typename Dtype>
class GPUDeviceTest : public MultiDeviceTest<GPUDevice<Dtype>> {};

typedef ::testing::Types<float, double> TestDtypes;
#ifdef CPU_ONLY
typedef ::testing::Types<CPUDevice<float>, CPUDevice<double>> TestDtypesAndDevices;
#else
typedef ::testing::Types<CPUDevice<float>, CPUDevice<double>, GPUDevice<float>, GPUDevice<double>>
    TestDtypesAndDevices;
#endif

}  // namespace caffe
