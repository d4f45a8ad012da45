#pragma once

#include <boost/random/mersenne_twister.hpp>
#include <boost/random/uniform_int.hpp>

#include "caffe/common.hpp"

namespace caffe {

// The generator that Caffe uses, so that a seed gives a program the same numbers as under Caffe.
typedef boost::mt19937 rng_t;

inline rng_t* caffe_rng() { return static_cast<rng_t*>(Caffe::rng_stream().generator()); }

// A Fisher-Yates shuffle, from the back.
template <typename Iterator, typename Generator>
void shuffle(Iterator first, Iterator last, Generator* generator) {
  while (last - first > 1) {
    --last;
    std::iter_swap(last, first + boost::uniform_int<std::ptrdiff_t>(0, last - first)(*generator));
  }
}

template <typename Iterator>
void shuffle(Iterator first, Iterator last) {
  caffe::shuffle(first, last, caffe_rng());
}

}  // namespace caffe
