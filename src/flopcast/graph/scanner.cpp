#include "flopcast/graph/scanner.hpp"

#include <algorithm>
#include <charconv>

#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

bool is_space(char c) { return c == ' ' || c == '\n' || c == '\t' || c == '\r'; }

bool in_name(char c) {
  return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z') || c == '_' ||
         c == '.' || c == '-';
}

}  // namespace

char Scanner::peek() {
  while (at_ < text_.size()) {
    const char c = text_[at_];
    if (is_space(c)) {
      line_ += c == '\n' ? 1 : 0;
      ++at_;
    } else if (c == '/' && text_.substr(at_, 2) == "/*") {
      const std::size_t end = text_.find("*/", at_ + 2);
      if (end == std::string_view::npos) fail("a comment is never closed");
      line_ += std::count(&text_[at_], &text_[end], '\n');
      at_ = end + 2;
    } else if (c == '/' && text_.substr(at_, 2) == "//") {
      at_ = std::min(text_.find('\n', at_), text_.size());
    } else {
      return c;
    }
  }
  return 0;
}

bool Scanner::accept(char symbol) {
  if (peek() != symbol) return false;
  ++at_;
  return true;
}

bool Scanner::accept(std::string_view token) {
  if (peek() != token[0] || !text_.substr(at_).starts_with(token)) return false;
  const std::size_t end = at_ + token.size();
  if (in_name(token.back()) && end < text_.size() && in_name(text_[end])) return false;
  at_ = end;
  return true;
}

void Scanner::expect(char symbol, std::string_view what) {
  if (!accept(symbol)) fail_expecting(fmt::format("'{}' {}", symbol, what));
}

std::string_view Scanner::name(std::string_view what) {
  accept('%');
  const std::size_t start = at_;
  while (at_ < text_.size() && in_name(text_[at_])) ++at_;
  if (at_ == start) fail_expecting(what);
  return text_.substr(start, at_ - start);
}

Count Scanner::number(std::string_view what) {
  peek();
  Count number = 0;
  const auto [end, error] =
      std::from_chars(text_.data() + at_, text_.data() + text_.size(), number);
  if (error != std::errc{} || number < 0) fail_expecting(what);
  at_ = static_cast<std::size_t>(end - text_.data());
  return number;
}

void Scanner::skip_quoted() {
  const Count opened = line_;
  for (++at_; at_ < text_.size() && text_[at_] != '"'; ++at_) {
    if (text_[at_] == '\\' && at_ + 1 < text_.size()) ++at_;
    if (text_[at_] == '\n') ++line_;
  }
  if (at_ == text_.size()) Scanner(text_, origin_, opened).fail("a quotation is never closed");
}

std::string_view Scanner::balanced(bool ends_at_separator) {
  peek();
  const std::size_t start = at_;
  const Count opened = line_;
  Count depth = 0;
  for (; at_ < text_.size(); ++at_) {
    const char c = text_[at_];
    if (c == '"') {
      skip_quoted();
    } else if (c == '(' || c == '[' || c == '{') {
      ++depth;
    } else if (c == ')' || c == ']' || c == '}') {
      if (depth == 0) break;
      --depth;
    } else if (depth == 0 && ends_at_separator && (c == ',' || is_space(c))) {
      if (text_.substr(at_, 3) != " {'") break;  // A mesh's axes follow it after a space.
    } else if (c == '\n') {
      ++line_;
    }
  }
  if (depth > 0) {
    Scanner(text_, origin_, opened).fail("a bracket is never closed. Is the file cut short?");
  }
  return text_.substr(start, at_ - start);
}

std::string_view Scanner::value() { return balanced(true); }

std::string_view Scanner::until_closed() { return trim(balanced(false)); }

std::string_view Scanner::rest_of_line() {
  peek();
  const std::size_t start = at_;
  at_ = std::min(text_.find('\n', at_), text_.size());
  return trim(text_.substr(start, at_ - start));
}

void Scanner::fail(std::string_view problem) const {
  refuse("{}, line {}: {}", origin_, line_, problem);
}

void Scanner::fail_expecting(std::string_view what) {
  if (at_end()) fail(fmt::format("expected {}, but the text ends. Is the file cut short?", what));
  std::string found(rest_of_line().substr(0, 30));
  std::replace_if(
      found.begin(), found.end(), [](char c) { return (c & 0x80) != 0; }, '?');
  fail(fmt::format("expected {}, but found '{}'", what, printable(found)));
}

}  // namespace flopcast
