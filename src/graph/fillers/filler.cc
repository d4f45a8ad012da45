#include "graph/fillers/filler.h"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "backend/launch.h"
#include "core/check.h"
#include "core/suggest.h"
#include "graph/fillers/filler_kernel.h"
#include "io/files.h"
#include "io/text_file.h"
#include "proto/filler.pb.h"

namespace crema {
namespace {

// Reads the numbers in a text file, which must have exactly `count` of them.
template <class T>
std::vector<T> ReadNumbers(const std::string& path, int64_t count) {
  std::istringstream text(ReadText(path));
  std::vector<T> numbers;
  for (std::string word; text >> word;) {
    char* end = nullptr;
    numbers.push_back(static_cast<T>(std::strtod(word.c_str(), &end)));
    Require(*end == '\0' && std::isfinite(numbers.back()), path, ": ", Quoted(word.substr(0, 40)),
            " is not a finite number");
  }
  Require(std::ssize(numbers) == count, path, ": has ", numbers.size(),
          " numbers, but the blob needs ", count);
  return numbers;
}

}  // namespace

Filler::Filler(const proto::FillerParameter& settings, const char* field)
    : first_(settings.value()), sparse_(settings.sparse()), file_(settings.file()) {
  is_left_out_ = &settings == &proto::FillerParameter::default_instance();
  // In the order of Kind.
  const std::vector<std::string> types = {
      "constant", "uniform",  "gaussian", "positive_unitball", "xavier",
      "msra",     "bilinear", "binomial", "gaussian_unitball", "file"};
  const auto found = std::ranges::find(types, settings.type());
  RequireField(found != types.end(), field, "has the unknown type ", Quoted(settings.type()),
               Suggestion(settings.type(), types));
  kind_ = static_cast<Kind>(found - types.begin());

  RequireField(sparse_ == -1 || (sparse_ >= 0 && kind_ == Kind::kGaussian), field, "has sparse ",
               sparse_, ", but only a gaussian filler takes it, and not below 0");
  RequireField(file_.empty() != (kind_ == Kind::kFile), field,
               "needs a file if its type is \"file\", and only then");
  if (kind_ == Kind::kUniform) {
    std::tie(first_, second_) = std::pair(settings.min(), settings.max());
    RequireField(first_ <= second_, field, "has min ", first_, " above max ", second_);
  } else if (kind_ == Kind::kGaussian) {
    std::tie(first_, second_) = std::pair(settings.mean(), settings.std());
    RequireField(second_ >= 0, field, "has the negative std ", second_);
  } else if (kind_ == Kind::kBinomial) {
    constexpr uint32_t kMaxTrials = 1 << 16;
    RequireField(settings.trials() <= kMaxTrials, field, "has ", settings.trials(),
                 " trials, past the limit of ", kMaxTrials);
    trials_ = static_cast<int>(settings.trials());
    first_ = settings.probability();
    RequireField(first_ >= 0 && first_ <= 1, field, "has probability ", first_,
                 ", which is not from 0 to 1");
  }
  if (settings.variance_norm() == proto::FillerParameter::FAN_OUT) fan_out_share_ = 1;
  if (settings.variance_norm() == proto::FillerParameter::AVERAGE) fan_out_share_ = 0.5;
}

void Filler::ResolveFile(const std::string& prototxt) {
  if (!file_.empty()) file_ = ResolvePath(file_, prototxt);
}

double Filler::Fan(const Shape& shape) const {
  const auto per_entry_of = [&](int axis) {
    return static_cast<double>(axis < shape.num_axes() ? shape.count() / shape[axis]
                                                       : shape.count());
  };
  return (1 - fan_out_share_) * per_entry_of(0) + fan_out_share_ * per_entry_of(1);
}

void Filler::Fill(Device& device, const Tensor& tensor, const RunHandle& run) const {
  const Shape& shape = tensor.shape;
  const int64_t count = shape.count();
  if (count == 0) return;
  const int64_t rows = shape.num_axes() > 0 ? shape[0] : 1;
  VisitReal(tensor.dtype, [&]<class T>() {
    T* out = tensor.as<T>();
    const auto draw = [&]<class Draw>(const Draw& distribution) {
      using Kernel = FillRandom<Draw, T>;
      ForEachRow(device, DivideUp(count, Kernel::kRun), Kernel::kRun,
                 Kernel{distribution, {run}, count, out});
    };
    switch (kind_) {
      case Kind::kConstant:
        return ForEach(device, count, FillConstant<T>{first_, nullptr, out});
      case Kind::kUniform:
        return draw(DrawUniform{first_, second_});
      case Kind::kGaussian:
        return draw(DrawGaussian{first_, second_, sparse_ < 0 ? 1 : float(sparse_) / float(rows)});
      case Kind::kUnitBall:
        draw(DrawUniform{0x1p-24f, 1});
        return ForEachRow(device, rows, count / rows,
                          DivideRowsByNorms<T>{count / rows, false, out});
      case Kind::kXavier: {
        const auto bound = static_cast<float>(std::sqrt(3 / Fan(shape)));
        return draw(DrawUniform{-bound, bound});
      }
      case Kind::kMsra:
        return draw(DrawGaussian{0, static_cast<float>(std::sqrt(2 / Fan(shape)))});
      case Kind::kBilinear:
        Require(shape.num_axes() == 4 && shape[2] == shape[3],
                "a bilinear filler needs four axes and a square kernel, not ", shape);
        return ForEach(device, count, FillBilinear<T>{shape[3], out});
      case Kind::kBinomial:
        return draw(DrawBinomial{trials_, first_});
      case Kind::kGaussianUnitBall:
        draw(DrawGaussian{0, 1});
        return ForEachRow(device, rows, count / rows,
                          DivideRowsByNorms<T>{count / rows, true, out});
      case Kind::kFile:
        return device.Upload(out, ReadNumbers<T>(file_, count).data(), tensor.bytes());
    }
  });
}

}  // namespace crema
