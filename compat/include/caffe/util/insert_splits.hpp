#pragma once

#include "caffe/proto/caffe.pb.h"

namespace caffe {

// Outputs the layers that the net's state selects, with a Split after each blob that has several
// readers.
void InsertSplits(const NetParameter& param, NetParameter* with_splits);

}  // namespace caffe
