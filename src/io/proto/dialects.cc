#include "io/proto/dialects.h"

#include <glog/logging.h>
#include <google/protobuf/descriptor.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "core/origin.h"
#include "io/proto/fork_fields.h"

namespace crema {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;

bool IsOneOf(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }

bool HasOnlyValidEscapes(std::string_view text) {
  for (size_t at = 0; at + 1 < text.size(); ++at) {
    if (text[at] != '\\') continue;
    const char c = text[++at];
    const size_t digits = c == 'x' ? 1 : c == 'u' ? 4 : c == 'U' ? 8 : 0;
    const std::string_view hex = text.substr(at + 1, digits);
    const bool has_digits = hex.size() == digits &&
                            hex.find_first_not_of("0123456789abcdefABCDEF") == std::string::npos;
    if (digits > 0 ? !has_digits : !IsOneOf(c, "abfnrtv\\?'\"01234567")) return false;
  }
  return true;
}

std::string WithBackslashesDoubled(std::string_view text) {
  std::string doubled;
  for (const char c : text) doubled.append(c == '\\' ? 2 : 1, c);
  return doubled;
}

// Each of its readers returns false at what it does not understand, and the rest is left as it is.
class DialectReader {
 public:
  DialectReader(std::string_view text, const std::string& file) : text_(text), file_(file) {}

  std::string Read(const Descriptor& type) && {
    Fields(&type, 0);
    return std::move(out_.append(text_.substr(at_)));
  }

 private:
  char Peek() const { return at_ < text_.size() ? text_[at_] : '\0'; }

  void CopySpace() {
    for (bool in_comment = false; at_ < text_.size(); out_ += text_[at_++]) {
      in_comment = Peek() == '#' || (in_comment && Peek() != '\n');
      if (!in_comment && !std::isspace(static_cast<unsigned char>(Peek()))) break;
      line_ += Peek() == '\n';
    }
  }

  // Copies the next character if it is one of these.
  bool Accept(std::string_view symbols) {
    CopySpace();
    if (!IsOneOf(Peek(), symbols)) return false;
    out_ += text_[at_++];
    return true;
  }

  std::string_view WordBefore(std::string_view ends) const {
    size_t end = at_;
    while (end < text_.size() && !std::isspace(static_cast<unsigned char>(text_[end])) &&
           !IsOneOf(text_[end], ends)) {
      ++end;
    }
    return text_.substr(at_, end - at_);
  }

  // Up to the end of a message. `type` is null inside a field that is being dropped.
  bool Fields(const Descriptor* type, int depth) {
    if (depth > kMaxPrototxtNesting) return false;
    for (CopySpace(); at_ < text_.size() && !IsOneOf(Peek(), "}>"); CopySpace()) {
      if (!Field(type, depth)) return false;
    }
    return true;
  }

  bool Field(const Descriptor* type, int depth) {
    const std::string name(WordBefore(":{}<>[],;#\"'"));
    const FieldDescriptor* field = type ? type->FindFieldByName(name) : nullptr;
    const ForkField* foreign = type ? ForkField::Find(type->name(), name) : nullptr;
    if (name.empty() || (type && !field && !foreign)) return false;
    const size_t start = out_.size();
    const int line = line_;
    if (type && !field && foreign->hint.empty()) Refuse(name, foreign->fork);
    out_ += name;
    at_ += name.size();
    Accept(":");
    if (!Values(field, depth)) return false;
    Accept(",;");
    if (!type) return true;

    if (name == "name" && type->name().ends_with("LayerParameter")) layer_ = value_;
    if (name.starts_with("layer")) layer_.clear();
    if (name == "backend" && value_ == "IMAGEDB") Refuse("backend IMAGEDB", "MyCaffe", line);
    if (name == "normalization" && value_ == "PRE_FIXED") Refuse(value_, "R-FCN's fork", line);
    if (foreign && (!field || IsForeignEngine(*field))) {
      Note(name, line, Text("is a hint of ", foreign->fork, ", and is skipped: ", foreign->hint));
      Drop(start);
    }
    return true;
  }

  bool IsForeignEngine(const FieldDescriptor& field) const {
    return field.enum_type() &&
           (value_ == "MKL2017" || value_ == "MKLDNN" || value_ == "DEPTHWISE");
  }

  bool Values(const FieldDescriptor* field, int depth) {
    const size_t start = out_.size();
    if (!Accept("[")) return Value(field, depth);
    std::string first;
    while (!Accept("]")) {
      if (!Value(field, depth)) return false;
      if (first.empty()) first = value_;
      Accept(",");
    }
    if (field && field->name() == "device_id") {
      Note(field->name(), line_, "is a list, of which the first counts; --gpu takes several");
      Drop(start);
      out_.insert(start, first);
    }
    return true;
  }

  bool Value(const FieldDescriptor* field, int depth) {
    if (Accept("{<")) {
      if (field && !field->message_type()) return false;
      return Fields(field ? field->message_type() : nullptr, depth + 1) && Accept("}>");
    }
    if (IsOneOf(Peek(), "\"'")) {
      for (; IsOneOf(Peek(), "\"'"); CopySpace()) {
        if (!QuotedString()) return false;
      }
      return true;
    }
    value_ = WordBefore("{}<>[],;#\"'");
    if (value_.empty() || value_.ends_with(':')) return false;
    at_ += value_.size();
    const bool is_string = field && field->cpp_type() == FieldDescriptor::CPPTYPE_STRING;
    out_ += is_string ? Quoted(WithBackslashesDoubled(value_)) : value_;
    return true;
  }

  // One that protobuf could not read is taken to have no escapes at all, as a Windows path has.
  bool QuotedString() {
    const char quote = Peek();
    size_t end = at_ + 1;
    while (end < text_.size() && text_[end] != quote && text_[end] != '\n') {
      end += text_[end] == '\\' ? 2 : 1;
    }
    const bool is_standard = end < text_.size() && text_[end] == quote &&
                             HasOnlyValidEscapes(text_.substr(at_, end - at_));
    if (!is_standard) end = text_.find_first_of(std::string{quote, '\n'}, at_ + 1);
    if (end == std::string_view::npos || text_[end] != quote) return false;
    value_ = text_.substr(at_ + 1, end - at_ - 1);
    out_ += quote + (is_standard ? value_ : WithBackslashesDoubled(value_)) + quote;
    at_ = end + 1;
    return true;
  }

  void Drop(size_t start) {
    std::replace_if(
        out_.begin() + static_cast<ptrdiff_t>(start), out_.end(), [](char c) { return c != '\n'; },
        ' ');
  }

  std::string Place(int line) const {
    return Text(file_, ':', line, ": ", layer_.empty() ? "" : LayerSubject(layer_));
  }

  // Once for each field, since every layer of a net may have it.
  void Note(const std::string& name, int line, const std::string& message) {
    LOG_IF(WARNING, noted_.insert(name).second) << Place(line) << name << ' ' << message;
  }

  [[noreturn]] void Refuse(const std::string& name, std::string_view fork, int line = 0) const {
    Fail(Place(line > 0 ? line : line_), name, " is from ", fork,
         "; it would change the results, and crema does not implement it");
  }

  std::string_view text_;
  const std::string& file_;
  size_t at_ = 0;
  int line_ = 1;
  std::string out_;
  std::string value_, layer_;  // The last value read, and the name of the layer that is open.
  std::set<std::string> noted_;
};

}  // namespace

std::string StandardDialect(std::string_view text, const std::string& file,
                            const Descriptor& type) {
  return DialectReader(text, file).Read(type);
}

}  // namespace crema
