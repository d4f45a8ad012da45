#pragma once

// Programs count on getting all of these from Caffe.
#include <gflags/gflags.h>
#include <glog/logging.h>

#include <algorithm>
#include <boost/shared_ptr.hpp>
#include <climits>
#include <cmath>
#include <fstream>
#include <iostream>
#include <map>
#include <memory>
#include <set>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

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

  Caffe() = delete;

  static Brew mode();
  static void set_mode(Brew mode);
  static void SetDevice(int device);
  static bool CheckDevice(int device);
  static int FindDevice(int first = 0);  // -1 if there is none.
  static void DeviceQuery();
  // For the nets that the thread makes from now on.
  static void set_random_seed(unsigned int seed);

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
