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

// Parses gflags' flags, and starts glog.
void GlobalInit(int* argc, char*** argv);

// Each thread has its own settings. A net or a blob stays on the device that they name when it is
// made. In GPU mode with no usable GPU that is the CPU, with a warning.
class Caffe {
 public:
  enum Brew { CPU, GPU };

  // A stream of random numbers. Its copies share it. See util/rng.hpp.
  class RNG {
   public:
    RNG();
    explicit RNG(unsigned int seed);
    void* generator() { return generator_.get(); }

   private:
    std::shared_ptr<void> generator_;
  };

  Caffe() = delete;

  static Brew mode();
  static void set_mode(Brew mode);
  static void SetDevice(int device);
  static bool CheckDevice(int device);
  static int FindDevice(int first = 0);  // -1 if there is none.
  static void DeviceQuery();
  // For rng_stream, and for the nets that the thread makes from now on.
  static void set_random_seed(unsigned int seed);
  // The thread's, or while a net calls a user's layer, that layer's.
  static RNG& rng_stream();
#ifdef CREMA_CAFFE_HAS_CUDA
  static cublasHandle_t cublas_handle();
#endif

  // A solver that is made from now on reads that share of the data. See parallel.hpp.
  static int solver_count();
  static void set_solver_count(int count);
  static int solver_rank();
  static void set_solver_rank(int rank);
  static bool root_solver() { return solver_rank() == 0; }
  // Only programs read it: ranks that are processes and ranks that are threads work alike.
  static bool multiprocess();
  static void set_multiprocess(bool value);
};

}  // namespace caffe
