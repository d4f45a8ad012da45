#include <expat.h>

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <exception>
#include <memory>

#include "io/annotations/annotation_file.h"
#include "io/annotations/words.h"
#include "io/files.h"
#include "io/images/bitmap.h"
#include "io/text_file.h"

namespace crema {
namespace {

constexpr int kMaxXmlNesting = 100;

// Handles Expat's parsing events. Elements are matched by their whole path, so the names and boxes
// inside an object's <part> elements are ignored.
class VocReader {
 public:
  VocReader(const std::string& path, const LabelMap& classes) : file_(path), classes_(classes) {
    if (!parser_) throw std::bad_alloc();
    XML_SetUserData(parser_.get(), this);
    XML_SetElementHandler(
        parser_.get(),
        [](void* self, const char* name, const char**) {
          Guarded(self, [&](VocReader& reader) { reader.Open(name); });
        },
        [](void* self, const char*) { Guarded(self, [](VocReader& reader) { reader.Close(); }); });
    XML_SetCharacterDataHandler(parser_.get(), [](void* self, const char* text, int length) {
      Guarded(self, [&](VocReader& reader) { reader.text_.append(text, length); });
    });
  }

  Annotations Read() && {
    const std::string bytes = ReadFile(file_, kMaxTextBytes);
    // Some tools write a blank line before the declaration, which XML forbids.
    const size_t start = std::min(bytes.find_first_not_of(" \t\r\n"), bytes.size());
    skipped_lines_ = std::ranges::count(bytes.substr(0, start), '\n');
    const XML_Status status =
        XML_Parse(parser_.get(), &bytes[start], static_cast<int>(bytes.size() - start), true);
    if (failure_) std::rethrow_exception(failure_);
    Require(status == XML_STATUS_OK, Place(),
            ": is not XML: ", XML_ErrorString(XML_GetErrorCode(parser_.get())));
    // Some tools write a size of 0 when they do not know the size.
    if (size_.height > 0 && size_.width > 0) annotations_.size = size_;
    return std::move(annotations_);
  }

 private:
  // An exception must not unwind through Expat, so it is saved here and Read throws it again.
  template <class Body>
  static void Guarded(void* self, Body body) {
    VocReader& reader = *static_cast<VocReader*>(self);
    if (reader.failure_) return;
    try {
      WithErrorContext(reader.Place(), [&] { body(reader); });
    } catch (...) {
      reader.failure_ = std::current_exception();
      XML_StopParser(reader.parser_.get(), false);
    }
  }

  std::string Place() const {
    return file_ + ':' + std::to_string(XML_GetCurrentLineNumber(parser_.get()) + skipped_lines_);
  }

  void Open(const std::string& name) {
    Require(++depth_ <= kMaxXmlNesting, "elements are nested past the limit of ", kMaxXmlNesting);
    Require(depth_ > 1 || name == "annotation", "the root is <", name,
            ">, and not VOC's <annotation>");
    path_ += '/' + name;
    text_.clear();
    if (path_ != "/annotation/object") return;
    annotations_.objects.push_back({Place()});
    missing_ = {"name", "xmin", "ymin", "xmax", "ymax"};
  }

  void Close() {
    const size_t slash = path_.rfind('/');
    const std::string name = path_.substr(slash + 1), text = boost::trim_copy(text_);
    path_.resize(slash);
    --depth_;
    constexpr std::array<std::string_view, 4> kCorners = {"xmin", "ymin", "xmax", "ymax"};
    const auto* corner = std::ranges::find(kCorners, name);
    if (path_ == "/annotation/size" && (name == "height" || name == "width") && !text.empty()) {
      const double side = ParseNumber(text);
      Require(side >= 0 && side <= kMaxImageSide, name, " must be from 0 to ", kMaxImageSide);
      (name == "height" ? size_.height : size_.width) = static_cast<int64_t>(side);
    } else if (path_ == "/annotation/object" && name == "name") {
      annotations_.objects.back().label = classes_.LabelOf(text);
      std::erase(missing_, name);
    } else if (path_ == "/annotation/object" && name == "difficult") {
      annotations_.objects.back().is_difficult = text == "1" || boost::iequals(text, "true");
    } else if (path_ == "/annotation/object/bndbox" && corner != kCorners.end()) {
      annotations_.objects.back().corners[corner - kCorners.begin()] = ParseNumber(text);
      std::erase(missing_, name);
    } else if (path_ == "/annotation" && name == "object" && !missing_.empty()) {
      Fail("the object has no <", missing_.front(), '>');
    }
  }

  const std::string& file_;
  const LabelMap& classes_;
  std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser_{XML_ParserCreate(nullptr),
                                                                       XML_ParserFree};
  std::exception_ptr failure_;
  size_t skipped_lines_ = 0;
  int depth_ = 0;
  std::string path_, text_;
  std::vector<std::string> missing_;  // The required elements that the current object still lacks.
  ImageSize size_{};
  Annotations annotations_;
};

}  // namespace

Annotations ReadVocAnnotations(const std::string& path, const LabelMap& classes) {
  return VocReader(path, classes).Read();
}

}  // namespace crema
