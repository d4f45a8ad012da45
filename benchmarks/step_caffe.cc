// The median milliseconds of a solver's step, through Caffe's API: step_caffe SOLVER STEPS
#include <caffe/caffe.hpp>

#include "median_time.h"

int main(int argc, char** argv) {
  CHECK_EQ(argc, 3) << "usage: step_caffe SOLVER STEPS";
  caffe::SGDSolver<float> solver(argv[1]);
  std::cout << MedianTime(std::stoi(argv[2]), [&] { solver.Step(1); }) << '\n';
}
