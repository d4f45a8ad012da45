#pragma once

#include "caffe/proto/caffe.pb.h"

namespace caffe {

// Gives the layers that the net's state selects, with a Split after each blob that several read.
void InsertSplits(const NetParameter& param, NetParameter* with_splits);

}  // namespace caffe
