// classify, and the same with the arguments of Caffe's example program.
#include <gflags/gflags.h>

#include <charconv>
#include <iomanip>
#include <iostream>
#include <numeric>

#include "io/class_names.h"
#include "io/lists.h"
#include "tools/class_folders.h"
#include "tools/classifier.h"
#include "tools/net_flags.h"

DECLARE_string(labels);
DEFINE_int32(top, 5, "how many labels to print for each image");
DEFINE_string(mean_file, "", "a mean image to subtract");
DEFINE_string(mean_value, "", "or a value for each channel, with commas between");
DEFINE_double(scale, 1, "what the pixels are then multiplied by");
DEFINE_string(resize, "", "the size before the middle is cut out: SIDE, or HEIGHTxWIDTH");
DEFINE_bool(rgb, false, "gives the net red, green and blue, and not blue, green and red");

namespace crema::tools {
namespace {

template <class Number>
Number ParseFlagNumber(const char* flag, const std::string& text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  Require(error == std::errc() && *end == '\0', flag, " needs a number where it has ",
          Quoted(text));
  return number;
}

Classifier::Preprocessing PreprocessingFromFlags() {
  Classifier::Preprocessing given{.is_rgb = FLAGS_rgb};
  if (!FLAGS_mean_file.empty()) given.transform.set_mean_file(FLAGS_mean_file);
  for (const std::string& value : SplitAtCommas(FLAGS_mean_value))
    given.transform.add_mean_value(ParseFlagNumber<float>("--mean_value", value));
  if (!gflags::GetCommandLineFlagInfoOrDie("scale").is_default)
    given.transform.set_scale(static_cast<float>(FLAGS_scale));
  if (FLAGS_resize.empty()) return given;
  const size_t cross = FLAGS_resize.find('x');
  given.resized = {ParseFlagNumber<uint16_t>("--resize", FLAGS_resize.substr(0, cross)),
                   ParseFlagNumber<uint16_t>("--resize", FLAGS_resize.substr(cross + 1))};
  return given;
}

void PrintLabels(Classifier& classifier, const std::string& labels_file,
                 const std::vector<std::string>& images) {
  const std::vector<std::string> names = labels_file.empty()
                                             ? std::vector<std::string>()
                                             : ReadClassNames(labels_file, classifier.classes());
  for (const std::string& image : images) {
    const std::vector<double> scores = classifier.Scores(image);
    std::vector<size_t> order(scores.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater{}, [&](size_t i) { return scores[i]; });
    order.resize(std::min<size_t>(order.size(), FLAGS_top));
    std::cout << "---------- Prediction for " << image << " ----------\n"
              << std::fixed << std::setprecision(4);
    for (const size_t i : order)
      std::cout << scores[i] << " - " << Quoted(names.empty() ? Text(i) : names[i]) << '\n';
  }
}

void Classify(const Arguments& arguments) {
  Require(!arguments.empty(), "give at least one image, or a folder of them");
  Require(FLAGS_top > 0, "--top must be positive");
  std::vector<std::string> images;
  for (const std::string& path : arguments)
    std::ranges::copy(ListImages(path), std::back_inserter(images));
  Classifier classifier(ModelFromFlags({}, proto::RUN), FLAGS_weights,
                        Context::Create(DeviceOptionsFromFlags()), PreprocessingFromFlags());
  PrintLabels(classifier, FLAGS_labels.empty() ? classifier.labels_file() : FLAGS_labels, images);
}

void Classification(const Arguments& arguments) {
  Require(arguments.size() == 5, "usage: crema classification DEPLOY WEIGHTS MEAN LABELS IMAGE");
  Classifier::Preprocessing given{.averages_mean = true};
  given.transform.set_mean_file(arguments[2]);
  Classifier classifier(ModelFromFlags({arguments[0]}, proto::RUN), arguments[1],
                        Context::Create(DeviceOptionsFromFlags()), given);
  PrintLabels(classifier, arguments[3], {arguments[4]});
}

}  // namespace

Command ClassifyCommand() {
  return {"classify",
          "Prints the likeliest labels of images.",
          "--model=FILE --weights=FILE [FLAGS] IMAGE|FOLDER...",
          "--model=train_val.prototxt --weights=net.caffemodel --labels=labels.txt photos/",
          WithNetFlags({"model", "weights", "labels", "top", "mean_file", "mean_value", "scale",
                        "resize", "rgb"}),
          Classify};
}

Command ClassificationCommand() {
  return {"classification",
          "Does the same, with the arguments of Caffe's example.",
          "DEPLOY WEIGHTS MEAN LABELS IMAGE",
          "deploy.prototxt net.caffemodel mean.binaryproto labels.txt cat.jpg",
          WithNetFlags({}),
          Classification};
}

}  // namespace crema::tools
