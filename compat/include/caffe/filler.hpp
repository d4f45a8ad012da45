#pragma once

#include "caffe/blob.hpp"
#include "caffe/util/math_functions.hpp"

namespace caffe {
namespace detail {
// Fills the blob with crema's own filler, seeded from Caffe::rng_stream. `param` is a
// FillerParameter of any schema.
template <typename Dtype>
void Fill(const google::protobuf::Message& param, const string& type, Blob<Dtype>& blob);
}  // namespace detail

template <typename Dtype>
class Filler {
 public:
  explicit Filler(const FillerParameter& param) : filler_param_(param) {}
  virtual ~Filler() = default;

  virtual void Fill(Blob<Dtype>* blob) { detail::Fill(filler_param_, filler_param_.type(), *blob); }

 protected:
  FillerParameter filler_param_;
};

// The caller owns the result.
template <typename Dtype>
Filler<Dtype>* GetFiller(const FillerParameter& param) {
  return new Filler<Dtype>(param);
}

// Each of these classes fills by its own type, and ignores the `type` in its settings.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define CREMA_FILLER(name, type)                                                              \
  template <typename Dtype>                                                                   \
  class name : public Filler<Dtype> {                                                         \
   public:                                                                                    \
    explicit name(const FillerParameter& param) : Filler<Dtype>(param) {}                     \
    void Fill(Blob<Dtype>* blob) override { detail::Fill(this->filler_param_, type, *blob); } \
  }
// NOLINTEND(bugprone-macro-parentheses)
CREMA_FILLER(ConstantFiller, "constant");
CREMA_FILLER(UniformFiller, "uniform");
CREMA_FILLER(GaussianFiller, "gaussian");
CREMA_FILLER(PositiveUnitballFiller, "positive_unitball");
CREMA_FILLER(XavierFiller, "xavier");
CREMA_FILLER(MSRAFiller, "msra");
CREMA_FILLER(BilinearFiller, "bilinear");
#undef CREMA_FILLER

}  // namespace caffe
