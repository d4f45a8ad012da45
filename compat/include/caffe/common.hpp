#pragma once

// Programs count on getting all of these from Caffe.
#include <gflags/gflags.h>
#include <glog/logging.h>

#include <algorithm>
#include <boost/shared_ptr.hpp>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <iterator>
#include <limits>
#include <map>
#include <memory>
#include <set>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "caffe/detail/checks.hpp"
#include "caffe/util/device_alternate.hpp"

// NOLINTBEGIN(bugprone-macro-parentheses): their arguments are the names of classes.
#define STRINGIFY(text) #text
#define AS_STRING(macro) STRINGIFY(macro)
#define NOT_IMPLEMENTED LOG(FATAL) << "the layer's source does not implement this"

#define DISABLE_COPY_AND_ASSIGN(name) \
 private:                             \
  name(const name&) = delete;         \
  name& operator=(const name&) = delete

#define INSTANTIATE_CLASS(name) \
  template class name<float>;   \
  template class name<double>

// For a .cu file, which defines only these members of its layer.
#define CREMA_INSTANTIATE_FORWARD(name, T) \
  template void name<T>::Forward_gpu(const std::vector<Blob<T>*>&, const std::vector<Blob<T>*>&)
#define CREMA_INSTANTIATE_BACKWARD(name, T)                                                   \
  template void name<T>::Backward_gpu(const std::vector<Blob<T>*>&, const std::vector<bool>&, \
                                      const std::vector<Blob<T>*>&)
#define INSTANTIATE_LAYER_GPU_FORWARD(name) \
  CREMA_INSTANTIATE_FORWARD(name, float);   \
  CREMA_INSTANTIATE_FORWARD(name, double);
#define INSTANTIATE_LAYER_GPU_BACKWARD(name) \
  CREMA_INSTANTIATE_BACKWARD(name, float);   \
  CREMA_INSTANTIATE_BACKWARD(name, double)
#define INSTANTIATE_LAYER_GPU_FUNCS(name) \
  INSTANTIATE_LAYER_GPU_FORWARD(name)     \
  INSTANTIATE_LAYER_GPU_BACKWARD(name)
// NOLINTEND(bugprone-macro-parentheses)

namespace cv {
class Mat;
}

namespace caffe {

// NOLINTBEGIN(misc-unused-using-decls): programs use them through this namespace.
using boost::shared_ptr;
using std::fstream;
using std::ios;
using std::isinf;
using std::isnan;
using std::make_pair;
using std::map;
using std::ostringstream;
using std::pair;
using std::set;
using std::string;
using std::stringstream;
using std::vector;
// NOLINTEND(misc-unused-using-decls)

// Returns the next number from Caffe::rng_stream.
unsigned int caffe_rng_rand();

// Parses gflags' flags, and starts glog.
void GlobalInit(int* argc, char*** argv);

// Settings that each thread has for itself. A net or a blob stays on the device that they select
// when it is made. In GPU mode with no usable GPU, that device is the CPU, and a warning is logged.
class Caffe {
 public:
  enum Brew { CPU, GPU };

  // A stream of random numbers. Copies of an RNG share one stream. See util/rng.hpp.
  class RNG {
   public:
    RNG();
    explicit RNG(unsigned int seed);
    void* generator() { return generator_.get(); }

   private:
    std::shared_ptr<void> generator_;
  };

  // Every member is static, so this object holds nothing.
  static Caffe& Get() {
    static Caffe caffe;
    return caffe;
  }

  static Brew mode();
  static void set_mode(Brew mode);
  static void SetDevice(int device);
  static bool CheckDevice(int device);
  static int FindDevice(int first = 0);  // -1 if there is none.
  static void DeviceQuery();
  // Seeds rng_stream, and the nets that this thread makes from now on.
  static void set_random_seed(unsigned int seed);
  // Returns the thread's stream. While a net is calling a user's layer, it returns that layer's.
  static RNG& rng_stream();
#ifdef CREMA_CAFFE_HAS_CUDA
  // Returns the thread's handle for its current GPU.
  static cublasHandle_t cublas_handle() {
    cublasHandle_t& handle = detail::OfCurrentGpu<cublasHandle_t>();
    if (!handle) CUBLAS_CHECK(cublasCreate(&handle));
    return handle;
  }
#ifdef CURAND_CHECK
  // The generator is seeded from rng_stream at each call, so that a layer's numbers follow its own
  // seed.
  static curandGenerator_t curand_generator() {
    curandGenerator_t& generator = detail::OfCurrentGpu<curandGenerator_t>();
    if (!generator)
      CURAND_CHECK(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_PHILOX4_32_10));
    CURAND_CHECK(curandSetPseudoRandomGeneratorSeed(generator, caffe_rng_rand()));
    CURAND_CHECK(curandSetGeneratorOffset(generator, 0));
    return generator;
  }
#endif
#endif

  // The number of ranks, and this thread's rank. A solver that is made after these are set reads
  // that rank's share of the data. See parallel.hpp.
  static int solver_count();
  static void set_solver_count(int count);
  static int solver_rank();
  static void set_solver_rank(int rank);
  static bool root_solver() { return solver_rank() == 0; }
  // crema only stores this flag for the program, because ranks work alike as processes and as
  // threads.
  static bool multiprocess();
  static void set_multiprocess(bool value);

 private:
  Caffe() = default;
};

}  // namespace caffe
