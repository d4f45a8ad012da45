// These are the distributions that Caffe draws from, so a seed gives a program the same numbers.
#include <boost/random/bernoulli_distribution.hpp>
#include <boost/random/normal_distribution.hpp>
#include <boost/random/uniform_real_distribution.hpp>
#include <random>

#include "caffe/util/math_functions.hpp"
#include "caffe/util/rng.hpp"
#include "core/check.h"

namespace caffe {
namespace {

template <class Distribution, class Value>
void Draw(Distribution distribution, int n, Value* y) {
  std::generate_n(y, n, [&, &generator = *caffe_rng()] { return distribution(generator); });
}

}  // namespace

Caffe::RNG::RNG() : RNG(std::random_device()()) {}
Caffe::RNG::RNG(unsigned int seed) : generator_(std::make_shared<rng_t>(seed)) {}

unsigned int caffe_rng_rand() { return (*caffe_rng())(); }

template <typename Dtype>
void caffe_rng_uniform(int n, Dtype least, Dtype most, Dtype* y) {
  crema::Require(least <= most, "there are no numbers from ", least, " to ", most);
  Draw(boost::random::uniform_real_distribution<Dtype>(least, caffe_nextafter(most)), n, y);
}

template <typename Dtype>
void caffe_rng_gaussian(int n, Dtype mean, Dtype deviation, Dtype* y) {
  crema::Require(deviation >= 0, "a deviation cannot be ", deviation);
  Draw(boost::random::normal_distribution<Dtype>(mean, deviation), n, y);
}

template <typename Dtype>
void caffe_rng_bernoulli(int n, Dtype probability, int* y) {
  crema::Require(probability >= 0 && probability <= 1, "a probability cannot be ", probability);
  Draw(boost::random::bernoulli_distribution<Dtype>(probability), n, y);
}

template void caffe_rng_uniform(int, float, float, float*);
template void caffe_rng_uniform(int, double, double, double*);
template void caffe_rng_gaussian(int, float, float, float*);
template void caffe_rng_gaussian(int, double, double, double*);
template void caffe_rng_bernoulli(int, float, int*);
template void caffe_rng_bernoulli(int, double, int*);

}  // namespace caffe
