#include "runtime/int8/calibrator.h"

#include <algorithm>

#include "graph/int8/int8_step.h"
#include "runtime/int8/marking.h"

namespace crema {
namespace {

// Errors are measured on the first batches, until they hold this many samples.
constexpr int64_t kTrialSamples = 32, kSensitivitySamples = 8;
// At most this many values of each step's top are compared in each batch.
constexpr int64_t kComparedValues = 4096;

// Returns the values whose errors must meet the tolerance: the outputs that depend on weights. An
// output that labels or a choice of rows decide (an accuracy, a loss or a detector's boxes) is
// replaced by the values that it is computed from.
std::vector<int> FindJudgedValues(const Model& model) {
  enum class Source { kData, kWeights, kChoice };
  const Graph& graph = model.graph;
  std::vector<Source> sources(graph.values.size(), Source::kData);
  std::vector<bool> is_judged(graph.values.size());
  for (const Node& node : graph.nodes) {
    const bool chooses =
        node.traits.chooses_shapes || model.layers[node.layer].layer->needs_labels();
    Source source = chooses                ? Source::kChoice
                    : node.weights.empty() ? Source::kData
                                           : Source::kWeights;
    for (const Operand& bottom : node.bottoms) {
      source = std::max(source, sources[bottom.id]);
      if (chooses) is_judged[bottom.id] = true;
    }
    for (const int top : node.tops) sources[top] = source;
  }
  std::vector<int> judged;
  for (const Value& value : graph.values) {
    if ((is_judged[value.source] || value.is_output) && sources[value.source] == Source::kWeights)
      judged.push_back(value.source);
  }
  return judged;
}

// Returns a sample of a step's top. Which elements it takes depends only on the shape.
std::vector<float> SampleOf(const Plan::Step& step) {
  const Tensor& top = step.frame.tops[0];
  const Quantization coding =
      step.graph.values[step.node.tops[0]].quantization.value_or(Quantization());
  const FeatureMaps maps = top.maps();
  std::vector<float> sample(std::min(top.count(), kComparedValues));
  for (size_t i = 0; i < sample.size(); ++i) {
    const auto index =
        static_cast<int64_t>(top.count() > kComparedValues ? Random(0).Bits(i) % top.count() : i);
    const int64_t at = maps.OffsetInChannel(index % maps.channels, index / maps.channels);
    sample[i] =
        top.dtype == DType::kUInt8 ? coding.ValueOf(top.as<uint8_t>()[at]) : top.as<float>()[at];
  }
  return sample;
}

class ErrorSum {
 public:
  // Skips tops of different sizes, which a layer that chooses its shapes may cause.
  void Add(std::span<const float> got, std::span<const float> wanted) {
    if (got.size() != wanted.size()) return;
    for (size_t i = 0; i < got.size(); ++i) {
      errors_ += std::pow(double{got[i]} - wanted[i], 2);
      squares_ += std::pow(double{wanted[i]}, 2);
    }
  }
  double relative() const { return errors_ == 0 ? 0 : std::sqrt(errors_ / squares_); }

 private:
  double errors_ = 0, squares_ = 0;
};

class Calibrator {
 public:
  Calibrator(Net& net, const CalibrationJob& job)
      : net_(net),
        model_(net.model()),
        job_(job),
        keys_(BlobKeysOf(model_)),
        judged_(FindJudgedValues(model_)) {
    for (const Node& node : model_.graph.nodes) {
      const bool is_unique = std::ranges::count(model_.graph.nodes, node.name, &Node::name) == 1;
      if (is_unique && Int8ProductOf(model_.graph, node)) products_.push_back(node.layer);
    }
    Require(!products_.empty(), "the net has no convolution or inner product that int8 could run");
    net.Keep(judged_);
  }

  CalibrationReport Run() {
    Observe();
    std::vector<int> order = products_;
    std::map<int, double> sensitivities;
    Errors errors = Try(order, kTrialSamples);
    if (errors.largest() > job_.tolerance) {
      for (const int layer : products_) {
        sensitivities[layer] = Try({&layer, 1}, kSensitivitySamples).largest();
        job_.progress("Trying each layer alone", std::ssize(sensitivities), std::ssize(products_));
      }
      std::ranges::stable_sort(order, {}, [&](int layer) { return sensitivities[layer]; });
      order.resize(MostThatMeetTolerance(order));
      errors = Try(order, kTrialSamples);
    }

    CalibrationReport report;
    for (const int layer : products_) {
      const std::string& name = model_.layers[layer].name;
      CalibrationReport::Layer& row = report.layers.emplace_back(
          CalibrationReport::Layer{name, calibration_.layers[name].is_int8});
      if (errors.of_layers.contains(layer)) row.error = errors.of_layers[layer].relative();
      if (sensitivities.contains(layer)) row.sensitivity = sensitivities[layer];
    }
    for (size_t i = 0; i < judged_.size(); ++i)
      report.outputs.push_back({keys_[judged_[i]].first, errors.of_outputs[i].relative()});
    report.calibration = std::move(calibration_);
    return report;
  }

 private:
  // The float32 results for one batch.
  struct Reference {
    int64_t samples = 0;
    std::map<int, std::vector<float>> tops;  // By layer.
    std::vector<std::vector<float>> outputs;
  };
  struct Errors {
    std::map<int, ErrorSum> of_layers;
    std::vector<ErrorSum> of_outputs;

    double largest() const {
      double error = 0;
      for (const ErrorSum& sum : of_outputs) error = std::max(error, sum.relative());
      return error;
    }
  };
  struct Means {
    std::vector<double> sums;
    int64_t count = 0;
  };

  void RunBatch(int batch, const Plan::AfterStep& after) {
    job_.feed(batch);
    net_.Stage();
    net_.plans().Forward({}, after);
    net_.plans().CheckFaults();
  }

  std::span<const float> JudgedValues(size_t index) const {
    const Blob& blob = *model_.blobs[judged_[index]];
    return {static_cast<const float*>(blob.data().ReadHost()), static_cast<size_t>(blob.count())};
  }

  bool IsProduct(const Node& node) const {
    return !node.is_conversion && std::ranges::binary_search(products_, node.layer);
  }

  // Runs the batches in float32, to find the blobs' ranges, the input means and the references.
  void Observe() {
    net_.UseCalibration({}, Int8Use::kToObserve);
    std::map<Calibration::BlobKey, Histogram> histograms;
    std::map<int, Means> means;
    for (int64_t batch = 0, samples = 0; batch < job_.batches; ++batch) {
      Reference reference;
      RunBatch(static_cast<int>(batch), [&](const Plan::Step& step) {
        if (step.node.is_conversion) return;
        for (size_t i = 0; i < step.node.tops.size(); ++i) {
          const Tensor& top = step.frame.tops[i];
          const Calibration::BlobKey& key = keys_[step.graph.values[step.node.tops[i]].source];
          const std::span<const float> values(top.as<float>(), top.count());
          model_.layers[step.node.layer].WithErrorContext([&] {
            Require(std::ranges::all_of(values, [](float value) { return std::isfinite(value); }),
                    "its top ", Quoted(key.first), " has a value that is not finite in batch ",
                    batch, " of the calibration data");
          });
          if (top.shape.num_axes() > 1) histograms[key].Add(values);
        }
        if (!IsProduct(step.node)) return;
        AddInputs(step, means[step.node.layer]);
        reference.tops[step.node.layer] = SampleOf(step);
        if (reference.samples == 0) reference.samples = step.frame.bottoms[0].shape[0];
      });
      job_.progress("Finding the ranges", batch + 1, job_.batches);
      if (samples >= kTrialSamples) continue;
      for (size_t i = 0; i < judged_.size(); ++i)
        reference.outputs.emplace_back(JudgedValues(i).begin(), JudgedValues(i).end());
      samples += reference.samples;
      references_.push_back(std::move(reference));
    }

    for (const auto& [key, histogram] : histograms)
      calibration_.blobs[key] = histogram.Choose(job_.method);
    for (const auto& [name, hash] : HashWeights(model_)) calibration_.layers[name].weights = hash;
    for (const auto& [layer, own] : means) {
      for (const double sum : own.sums) {
        calibration_.layers[model_.layers[layer].name].input_means.push_back(
            static_cast<float>(sum / static_cast<double>(own.count)));
      }
    }
  }

  // Adds the step's bottom to the per-channel sums. A convolution's bottom is channels-last, and
  // each input of an inner product is a channel.
  static void AddInputs(const Plan::Step& step, Means& means) {
    const Tensor& x = step.frame.bottoms[0];
    if (x.count() == 0) return;
    const int64_t channels = x.layout == Layout::kChannelsLast ? x.shape[1] : x.shape.count(1);
    means.sums.resize(channels);
    for (const float* row = x.as<float>(); row < x.as<float>() + x.count(); row += channels) {
      for (int64_t c = 0; c < channels; ++c) means.sums[c] += row[c];
      ++means.count;
    }
  }

  // Measures the errors with only `layers` in int8.
  Errors Try(std::span<const int> layers, int64_t samples) {
    for (auto& [name, layer] : calibration_.layers) layer.is_int8 = false;
    for (const int index : layers) {
      Calibration::Layer& layer = calibration_.layers[model_.layers[index].name];
      layer.is_int8 = !layer.input_means.empty();  // It has none if it never had a sample.
    }
    net_.UseCalibration(calibration_, Int8Use::kEverywhere);
    Errors errors{.of_outputs = std::vector<ErrorSum>(judged_.size())};
    for (int batch = 0; batch < std::ssize(references_) && samples > 0; ++batch) {
      Reference& reference = references_[batch];
      RunBatch(batch, [&](const Plan::Step& step) {
        if (IsProduct(step.node))
          errors.of_layers[step.node.layer].Add(SampleOf(step), reference.tops[step.node.layer]);
      });
      for (size_t i = 0; i < judged_.size(); ++i)
        errors.of_outputs[i].Add(JudgedValues(i), reference.outputs[i]);
      samples -= reference.samples;
    }
    return errors;
  }

  // Finds by bisection how many of the first layers in `order` can run in int8 within the
  // tolerance. Zero layers always meet it, and all of them are known to fail.
  size_t MostThatMeetTolerance(std::span<const int> order) {
    size_t meets = 0, fails = order.size();
    while (meets + 1 < fails) {
      const size_t count = (meets + fails) / 2;
      (Try(order.first(count), kTrialSamples).largest() <= job_.tolerance ? meets : fails) = count;
    }
    return meets;
  }

  Net& net_;
  const Model& model_;
  const CalibrationJob& job_;
  std::vector<Calibration::BlobKey> keys_;
  std::vector<int> judged_, products_;
  std::vector<Reference> references_;
  Calibration calibration_;
};

}  // namespace

CalibrationReport Calibrate(Net& net, const CalibrationJob& job) {
  return Calibrator(net, job).Run();
}

}  // namespace crema
