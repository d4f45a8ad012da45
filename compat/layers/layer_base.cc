#include "caffe/detail/layer_base.hpp"

#include "caffe/util/math_functions.hpp"
#include "compat/mode.h"
#include "core/check.h"

namespace caffe::detail {
namespace {

void RequireBlobs(const char* type, const char* noun, size_t given, int exact, int least,
                  int most) {
  const int count = static_cast<int>(given);
  const auto require = [&](bool holds, const char* bound, int limit) {
    crema::Require(limit < 0 || holds, *type ? type : "it", " takes ", bound, limit, ' ', noun,
                   limit == 1 ? "" : "s", ", not ", count);
  };
  require(count == exact, "", exact);
  require(count >= least, "at least ", least);
  require(count <= most, "at most ", most);
}

}  // namespace

template <typename Dtype>
Dtype LayerBase<Dtype>::Forward(const vector<Blob<Dtype>*>& bottom,
                                const vector<Blob<Dtype>*>& top) {
  Reshape(bottom, top);
  WantsUsableGpu() ? Forward_gpu(bottom, top) : Forward_cpu(bottom, top);
  Dtype total = 0;
  for (int i = 0; i < std::ssize(top); ++i) {
    if (loss(i) != 0)
      total += caffe_cpu_dot(top[i]->count(), top[i]->cpu_data(), top[i]->cpu_diff());
  }
  return total;
}

template <typename Dtype>
void LayerBase<Dtype>::Backward(const vector<Blob<Dtype>*>& top, const vector<bool>& propagate_down,
                                const vector<Blob<Dtype>*>& bottom) {
  WantsUsableGpu() ? Backward_gpu(top, propagate_down, bottom)
                   : Backward_cpu(top, propagate_down, bottom);
}

template <typename Dtype>
void LayerBase<Dtype>::Forward_cpu(const vector<Blob<Dtype>*>&, const vector<Blob<Dtype>*>&) {
  crema::Fail(type(), " has no Forward_cpu");
}

template <typename Dtype>
void LayerBase<Dtype>::Backward_cpu(const vector<Blob<Dtype>*>&, const vector<bool>&,
                                    const vector<Blob<Dtype>*>&) {
  crema::Fail(type(), " has no Backward_cpu");
}

template <typename Dtype>
void LayerBase<Dtype>::CheckBlobCounts(const vector<Blob<Dtype>*>& bottom,
                                       const vector<Blob<Dtype>*>& top) {
  RequireBlobs(type(), "bottom", bottom.size(), ExactNumBottomBlobs(), MinBottomBlobs(),
               MaxBottomBlobs());
  RequireBlobs(type(), "top", top.size(), ExactNumTopBlobs(), MinTopBlobs(), MaxTopBlobs());
  crema::Require(!EqualNumBottomTopBlobs() || bottom.size() == top.size(), type(),
                 " takes a top for each bottom");
}

template class LayerBase<float>;
template class LayerBase<double>;

}  // namespace caffe::detail
