#include "io/proto/scanner.h"

#include <google/protobuf/io/tokenizer.h>

#include <algorithm>
#include <array>

#include "core/check.h"

namespace crema {
namespace {

// What web pages and word processors leave where a space was meant: no-break, en, em, thin,
// zero-width, narrow and ideographic spaces, a stray byte-order mark, and Latin-1's no-break space.
constexpr std::array<std::string_view, 9> kOddSpaces = {
    "\u00a0", "\u2002", "\u2003", "\u2009", "\u200b", "\u202f", "\u3000", "\ufeff", "\xa0"};
constexpr std::string_view kSpaces = " \t\n\v\f\r";

bool IsOneOf(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }
bool IsAscii(char c) { return static_cast<unsigned char>(c) < 0x80; }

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

}  // namespace

void Scanner::SkipOddSpace() {
  const auto* space =
      std::ranges::find_if(kOddSpaces, [&](auto each) { return rest_.starts_with(each); });
  Require(space != kOddSpaces.end(), file_, ':', line_,
          ": a character that is not ASCII, such as a curly quote or a long dash, stands outside a "
          "string");
  rest_.remove_prefix(space->size());
}

char Scanner::Peek() {
  while (!rest_.empty()) {
    const char c = rest_[0];
    if (c == '#') {
      rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
    } else if (IsOneOf(c, kSpaces)) {
      line_ += c == '\n';
      rest_.remove_prefix(1);
    } else if (!IsAscii(c)) {
      SkipOddSpace();
    } else {
      Require(c != 0, file_, ':', line_, ": a zero byte stands outside a string");
      return c;
    }
  }
  return 0;
}

bool Scanner::Accept(std::string_view symbols) {
  if (!IsAt(symbols)) return false;
  rest_.remove_prefix(1);
  return true;
}

std::string_view Scanner::Word(std::string_view more_ends) {
  Peek();
  const auto ends = [&](char c) {
    return !IsAscii(c) || IsOneOf(c, kSpaces) || IsOneOf(c, "{}<>[],;#\"'") ||
           IsOneOf(c, more_ends);
  };
  const std::string_view word(rest_.begin(), std::ranges::find_if(rest_, ends));
  rest_.remove_prefix(word.size());
  if (!rest_.empty() && !IsAscii(rest_[0])) SkipOddSpace();
  return word;
}

bool Scanner::AppendString(std::string& value) {
  const char quote = Peek();
  const auto is_at = [&](size_t at, char c) { return at < rest_.size() && rest_[at] == c; };
  size_t end = 1;
  while (end < rest_.size() && !is_at(end, quote) && !is_at(end, '\n'))
    end += is_at(end, '\\') ? 2 : 1;
  if (is_at(end, quote) && HasOnlyValidEscapes(rest_.substr(0, end))) {
    google::protobuf::io::Tokenizer::ParseStringAppend(std::string(rest_.substr(0, end + 1)),
                                                       &value);
  } else {
    end = rest_.find_first_of(std::string{quote, '\n'}, 1);
    if (!is_at(end, quote)) return false;
    value += rest_.substr(1, end - 1);
  }
  rest_.remove_prefix(end + 1);
  return true;
}

}  // namespace crema
