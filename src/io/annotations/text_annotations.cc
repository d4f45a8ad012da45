#include "io/annotations/annotation_file.h"
#include "io/annotations/words.h"

namespace crema {

Annotations ReadTextAnnotations(const std::string& path, const LabelMap& classes) {
  Annotations annotations;
  ForEachRowOfWords(path, [&](const std::vector<std::string>& words, int line) {
    Require(words.size() == 5, "the line needs a class's number, xmin, ymin, xmax and ymax");
    const double label = ParseNumber(words[0]);
    Require(label >= 0 && label <= INT32_MAX && label == static_cast<int>(label) &&
                classes.Has(static_cast<int>(label)),
            "the class ", words[0], " is not in the label map");
    Annotations::Object object{Text(path, ':', line), static_cast<int>(label)};
    for (int i = 0; i < 4; ++i) object.corners[i] = ParseNumber(words[1 + i]);
    annotations.objects.push_back(std::move(object));
  });
  return annotations;
}

}  // namespace crema
