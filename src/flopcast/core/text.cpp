#include "flopcast/core/text.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "flopcast/core/error.hpp"

namespace flopcast {
namespace {

// Unlike std::tolower, the same in every locale.
char lower_letter(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

std::vector<std::string> nearest(std::string_view given, const std::vector<std::string>& known) {
  constexpr std::size_t most = 4;
  const std::string key = folded(given);
  std::vector<std::pair<std::size_t, std::string>> scored;
  for (const std::string& candidate : known) {
    const std::string other = folded(candidate);
    const bool contained = key.size() >= 2 && other.find(key) != std::string::npos;
    const std::size_t distance = contained ? 1 : edit_distance(key, other);
    if (distance <= std::max<std::size_t>(2, key.size() / 3))
      scored.emplace_back(distance, candidate);
  }
  std::sort(scored.begin(), scored.end());
  scored.erase(std::unique(scored.begin(), scored.end()), scored.end());
  std::vector<std::string> near;
  for (std::size_t i = 0; i < std::min(most, scored.size()); ++i) near.push_back(scored[i].second);
  return near;
}

// Unicode's embeddings, overrides and isolates, which would show the rest of a line backwards.
bool reorders_text(std::string_view character) {
  return (character >= "\xE2\x80\xAA" && character <= "\xE2\x80\xAE") ||
         (character >= "\xE2\x81\xA6" && character <= "\xE2\x81\xA9");
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view no_break_space = "\xC2\xA0";
  const auto blank = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
  for (;;) {
    while (!text.empty() && blank(text.front())) text.remove_prefix(1);
    while (!text.empty() && blank(text.back())) text.remove_suffix(1);
    if (text.starts_with(no_break_space)) {
      text.remove_prefix(no_break_space.size());
    } else if (text.ends_with(no_break_space)) {
      text.remove_suffix(no_break_space.size());
    } else {
      return text;
    }
  }
}

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = lower_letter(c);
  return result;
}

std::string folded(std::string_view text) {
  std::string result;
  for (const char c : text) {
    const char small = lower_letter(c);
    if ((small >= 'a' && small <= 'z') || (small >= '0' && small <= '9')) result += small;
  }
  return result;
}

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> pieces;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of(separators), text.size());
    if (const auto piece = trim(text.substr(0, end)); !piece.empty()) pieces.emplace_back(piece);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return pieces;
}

std::string join(const std::vector<std::string>& pieces, std::string_view separator) {
  std::string result;
  for (const std::string& piece : pieces) {
    if (&piece != pieces.data()) result += separator;
    result += piece;
  }
  return result;
}

std::string printable(std::string_view text) {
  std::string result(text);
  for (std::size_t i = 0; i < result.size(); ++i) {
    const auto c = static_cast<unsigned char>(result[i]);
    if ((c < 0x20 && c != '\n') || c == 0x7F) result[i] = '?';
    const bool c1_control = c >= 0x80 && c <= 0x9F && i > 0 && result[i - 1] == '\xC2';
    if (c1_control) result[i - 1] = result[i] = '?';
    if (c == 0xE2 && reorders_text(text.substr(i, 3))) result.replace(i, 3, "???");
  }
  return result;
}

void refuse_unknown(std::string_view what, std::string_view given,
                    const std::vector<std::string>& known) {
  constexpr std::size_t few = 14, longest = 200;
  given = given.substr(0, longest);
  if (known.size() > few) {
    if (const auto near = nearest(given, known); !near.empty()) {
      refuse("unknown {} '{}'. Did you mean {}?", what, given, join(near, " or "));
    }
  }
  refuse("unknown {} '{}'. Choose from: {}", what, given, join(known));
}

std::size_t choose(std::string_view what, std::string_view given,
                   const std::vector<std::string>& known) {
  const std::string key = folded(given);
  for (std::size_t i = 0; i < known.size(); ++i) {
    if (folded(known[i]) == key) return i;
  }
  refuse_unknown(what, given, known);
}

}  // namespace flopcast
