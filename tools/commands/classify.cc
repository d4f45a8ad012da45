// The classify command, and classification, which takes the arguments of Caffe's example program.
#include <gflags/gflags.h>

#include <iomanip>
#include <iostream>
#include <numeric>

#include "io/class_names.h"
#include "tools/class_folders.h"
#include "tools/classifier.h"
#include "tools/net_flags.h"

DECLARE_string(labels);
DEFINE_int32(top, 5, "how many labels to print for each image");

namespace crema::tools {
namespace {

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
  ImageInput::Preprocessing given{.averages_mean = true};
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
