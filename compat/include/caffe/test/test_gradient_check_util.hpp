#pragma once

#include <gtest/gtest.h>

#include "caffe/layer.hpp"
#include "caffe/net.hpp"

namespace caffe {

// Compares a layer's Backward with central differences of its Forward, as GoogleTest expectations.
// `check_bottom` is one bottom's index, -1 for all of them, or below -1 for the weights alone.
template <typename Dtype>
class GradientChecker {
 public:
  using Blobs = vector<Blob<Dtype>*>;

  // A gradient and its estimate may differ by threshold·max(1, |gradient|, |estimate|). Values
  // whose magnitude is within `kink_range` of `kink` are not checked.
  GradientChecker(Dtype stepsize, Dtype threshold, unsigned int seed = 1701, Dtype kink = 0,
                  Dtype kink_range = -1)
      : stepsize_(stepsize),
        threshold_(threshold),
        seed_(seed),
        kink_(kink),
        kink_range_(kink_range) {}

  // Checks the gradient of half the sum of the tops' squares.
  void CheckGradient(Layer<Dtype>* layer, const Blobs& bottom, const Blobs& top,
                     int check_bottom = -1) {
    layer->SetUp(bottom, top);
    CheckGradientSingle(layer, bottom, top, check_bottom, -1, -1);
  }

  // Checks the gradient of each value of each top.
  void CheckGradientExhaustive(Layer<Dtype>* layer, const Blobs& bottom, const Blobs& top,
                               int check_bottom = -1) {
    CheckEachValue(layer, bottom, top, check_bottom, /*element_wise=*/false);
  }

  // The same, for an element-wise layer, where a top's value depends only on the bottoms' values at
  // the same index.
  void CheckGradientEltwise(Layer<Dtype>* layer, const Blobs& bottom, const Blobs& top) {
    CheckEachValue(layer, bottom, top, -1, /*element_wise=*/true);
  }

  // Checks the gradient of one value of one top, in a layer that is already set up. With a negative
  // `top_id`, it checks that of half the sum of the tops' squares.
  void CheckGradientSingle(Layer<Dtype>* layer, const Blobs& bottom, const Blobs& top,
                           int check_bottom, int top_id, int top_data_id,
                           bool element_wise = false) {
    Blobs checked;
    for (const auto& weights : layer->blobs()) {
      caffe_set(weights->count(), Dtype(0), weights->mutable_cpu_diff());
      checked.push_back(weights.get());
    }
    vector<bool> propagate_down(bottom.size());
    for (int i = 0; i < static_cast<int>(bottom.size()); ++i) {
      propagate_down[i] = check_bottom == -1 || check_bottom == i;
      if (propagate_down[i]) checked.push_back(bottom[i]);
    }
    ASSERT_FALSE(checked.empty()) << "there is nothing to check";

    const auto run = [&]() -> Dtype {
      Caffe::set_random_seed(seed_);
      layer->Forward(bottom, top);
      return GetObjAndGradient(*layer, top, top_id, top_data_id);
    };
    run();
    layer->Backward(top, propagate_down, bottom);
    vector<vector<Dtype>> gradients;
    for (const Blob<Dtype>* blob : checked)
      gradients.emplace_back(blob->cpu_diff(), blob->cpu_diff() + blob->count());

    for (size_t b = 0; b < checked.size(); ++b) {
      for (int i = 0; i < checked[b]->count(); ++i) {
        const Dtype value = checked[b]->cpu_data()[i];
        if (std::abs(std::abs(value) - kink_) <= kink_range_) continue;
        const auto run_at = [&](Dtype step) -> Dtype {
          checked[b]->mutable_cpu_data()[i] = value + step;
          const Dtype objective = run();
          checked[b]->mutable_cpu_data()[i] = value;
          return objective;
        };
        const Dtype estimate = element_wise && i != top_data_id
                                   ? 0
                                   : (run_at(stepsize_) - run_at(-stepsize_)) / (2 * stepsize_);
        const Dtype scale = std::max({Dtype(1), std::abs(estimate), std::abs(gradients[b][i])});
        EXPECT_NEAR(gradients[b][i], estimate, threshold_ * scale)
            << "value " << i << " of blob " << b << " (the weights come first), for value "
            << top_data_id << " of top " << top_id;
      }
    }
  }

 protected:
  // Returns the objective, and puts its gradient in the tops' diffs.
  Dtype GetObjAndGradient(const Layer<Dtype>& /*layer*/, const Blobs& top, int top_id = -1,
                          int top_data_id = -1) {
    Dtype squares = 0;
    for (Blob<Dtype>* blob : top) {
      caffe_cpu_scale(blob->count(), Dtype(top_id < 0), blob->cpu_data(), blob->mutable_cpu_diff());
      squares += blob->sumsq_data();
    }
    if (top_id < 0) return squares / 2;
    const Dtype weight = 2;  // Not 1, so that a layer that ignores its top's diff fails.
    top[top_id]->mutable_cpu_diff()[top_data_id] = weight;
    return weight * top[top_id]->cpu_data()[top_data_id];
  }

  Dtype stepsize_, threshold_;
  unsigned int seed_;
  Dtype kink_, kink_range_;

 private:
  void CheckEachValue(Layer<Dtype>* layer, const Blobs& bottom, const Blobs& top, int check_bottom,
                      bool element_wise) {
    layer->SetUp(bottom, top);
    ASSERT_FALSE(top.empty()) << "the layer has no tops";
    for (int t = 0; t < static_cast<int>(top.size()); ++t) {
      for (int i = 0; i < top[t]->count(); ++i)
        CheckGradientSingle(layer, bottom, top, check_bottom, t, i, element_wise);
    }
  }
};

}  // namespace caffe
