// A cursor over program text that knows its line. Spaces and comments between tokens are skipped.
#pragma once

#include <string>
#include <string_view>

#include "flopcast/core/count.hpp"

namespace flopcast {

class Scanner {
 public:
  Scanner(std::string_view text, std::string_view origin, Count line = 1)
      : text_(text), origin_(origin), line_(line) {}

  char peek();  // The next token's first character, or 0 at the end.
  bool touches(char next) const { return at_ < text_.size() && text_[at_] == next; }
  bool at_end() { return peek(), at_ == text_.size(); }
  bool accept(char symbol);
  bool accept(std::string_view token);
  void expect(char symbol, std::string_view what);

  std::string_view name(std::string_view what);  // Without any leading %.
  Count number(std::string_view what);

  // Text with balanced brackets and quotes: an attribute's value, or all up to the closing bracket.
  std::string_view value();
  std::string_view until_closed();
  std::string_view rest_of_line();

  Count line() const { return line_; }
  double share_read() const { return ratio(Count(at_), Count(text_.size())); }
  [[noreturn]] void fail(std::string_view problem) const;
  [[noreturn]] void fail_expecting(std::string_view what);

 private:
  std::string_view balanced(bool ends_at_separator);
  void skip_quoted();

  std::string_view text_, origin_;
  std::size_t at_ = 0;
  Count line_;
};

}  // namespace flopcast
