#include "core/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace hastu {

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = lower_letter(c);
  return lower;
}

std::string_view after(std::string_view text, std::string_view marker) {
  const size_t position = text.find(marker);
  return position == std::string_view::npos ? "" : text.substr(position + marker.size());
}

std::string_view before(std::string_view text, std::string_view stops) {
  return text.substr(0, text.find_first_of(stops));
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t begin = 0; begin < text.size();) {
    const size_t end = std::min(text.find(separator, begin), text.size());
    if (end > begin) parts.push_back(text.substr(begin, end - begin));
    begin = end + 1;
  }
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (&part != &parts.front()) text += separator;
    text += part;
  }
  return text;
}

std::optional<double> parse_finite(std::string_view text) {
  const std::optional<double> number = parse_as<double>(text);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

std::optional<int> leading_integer(std::string_view text, int base) {
  int value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value, base).ec != std::errc()) {
    return std::nullopt;
  }
  return value;
}

std::string printable(std::string_view text) {
  std::string result(text);
  std::ranges::replace_if(
      result, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return result;
}

std::string cite(std::string_view value) {
  constexpr size_t kLongest = 60;
  return '"' + printable(value.substr(0, kLongest)) + (value.size() > kLongest ? "...\"" : "\"");
}

std::string byte_size(double bytes) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB"};
  size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return figure(bytes) + ' ' + kUnits[unit];
}

std::string figure(double value) {
  return std::abs(value) >= 100 ? fmt::format("{:.0f}", value) : fmt::format("{:.3g}", value);
}

}  // namespace hastu
