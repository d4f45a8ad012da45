#pragma once

#include <string>
#include <string_view>

namespace crema {

// Takes a prototxt apart into symbols, words and strings, and counts its lines. Every call first
// passes over spaces and comments.
class Scanner {
 public:
  // `file` names the text in errors. Both must outlive the scanner.
  Scanner(std::string_view text, const std::string& file) : rest_(text), file_(file) {}

  // That of the last thing taken or looked at, from 1.
  int line() const { return line_; }

  // The next character, or 0 at the end.
  char Peek();
  bool IsAt(std::string_view symbols) { return symbols.find(Peek()) != std::string_view::npos; }
  // Takes the next character if it is one of these.
  bool Accept(std::string_view symbols);

  // What comes before the next space, comment, quote, bracket, separator or one of `more_ends`.
  std::string_view Word(std::string_view more_ends = "");

  // Appends the quoted string that comes next, and returns false if its line ends first. One with
  // an impossible escape is taken to have no escapes at all, as a Windows path has.
  bool AppendString(std::string& value);

 private:
  void SkipOddSpace();

  std::string_view rest_;
  const std::string& file_;
  int line_ = 1;
};

}  // namespace crema
