#include "io/annotations/image_sizes.h"

#include "io/annotations/words.h"
#include "io/images/bitmap.h"

namespace crema {

std::vector<ImageSize> ReadImageSizes(const std::string& path) {
  std::vector<ImageSize> sizes;
  ForEachRowOfWords(path, [&](const std::vector<std::string>& words, int) {
    Require(words.size() >= 3, "the line needs a name, a height and a width");
    const auto side = [&](size_t from_end) {
      const double value = ParseNumber(words[words.size() - from_end]);
      Require(value >= 1 && value <= kMaxImageSide, "a side must be from 1 to ", kMaxImageSide);
      return static_cast<int64_t>(value);
    };
    sizes.push_back({side(2), side(1)});
  });
  Require(!sizes.empty(), path, ": the list is empty");
  return sizes;
}

}  // namespace crema
