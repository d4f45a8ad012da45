#pragma once

#include <string>
#include <string_view>

namespace crema {

// Splits a prototxt into symbols, words and strings, and counts its lines. Every call first skips
// spaces and comments.
class Scanner {
 public:
  // `file` names the text in errors. Both must outlive the scanner.
  Scanner(std::string_view text, const std::string& file) : rest_(text), file_(file) {}

  // The line of the last token that was consumed or peeked at, counting from 1.
  int line() const { return line_; }

  // The next character, or 0 at the end.
  char Peek();
  bool IsAt(std::string_view symbols) { return symbols.find(Peek()) != std::string_view::npos; }
  // Consumes the next character if it is one of `symbols`.
  bool Accept(std::string_view symbols);

  // Consumes the text up to the next space, comment, quote, bracket, separator or one of
  // `more_ends`.
  std::string_view Word(std::string_view more_ends = "");

  // Appends the quoted string that comes next, and returns false if its line ends first. A string
  // with an invalid escape, such as a Windows path, is read literally, with no escapes at all.
  bool AppendString(std::string& value);

 private:
  void SkipOddSpace();

  std::string_view rest_;
  const std::string& file_;
  int line_ = 1;
};

}  // namespace crema
