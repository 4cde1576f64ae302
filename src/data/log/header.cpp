#include "data/log/header.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "core/text.h"

namespace hastu::data {

namespace {

std::vector<size_t> ranked_columns(std::span<const std::string> fields, Role role,
                                   std::optional<size_t> (*rank_of)(Role, std::string_view)) {
  const auto rank = [&](size_t index) { return rank_of(role, fields[index]); };
  std::vector<size_t> named;
  for (size_t index = 0; index < fields.size(); ++index) {
    if (rank(index)) named.push_back(index);
  }
  std::ranges::stable_sort(named, {}, rank);
  return named;
}

}  // namespace

std::optional<size_t> column_number(std::string_view text) {
  return parse_as<size_t>(text);
}

std::optional<size_t> Header::find_name(const std::string& name) const {
  auto found = std::ranges::find(fields, name);
  if (found == fields.end()) found = std::ranges::find(fields, plain_name(name), plain_name);
  const auto is_nested = [&](const std::string& field) { return field.ends_with('.' + name); };
  if (found == fields.end() && std::ranges::count_if(fields, is_nested) == 1) {
    found = std::ranges::find_if(fields, is_nested);
  }
  if (found == fields.end()) return std::nullopt;
  return found - fields.begin();
}

std::optional<size_t> Header::find(Role role, const std::string& wanted) const {
  const std::optional<size_t> number = column_number(wanted);
  if (number && *number >= 1 && *number <= fields.size()) return *number - 1;
  if (const auto index = find_name(wanted); index && has_names) return unique(role, *index);
  return std::nullopt;
}

size_t Header::require(Role role, const std::string& wanted) const {
  if (const std::optional<size_t> index = find(role, wanted)) return *index;
  fail(Message("{}: no such column. {}",
               option("columns", fmt::format("{}={}", name_of(role), wanted)), contents()));
}

std::vector<size_t> Header::named_columns(Role role) const {
  return ranked_columns(fields, role, usual_name_rank);
}

std::vector<size_t> Header::loosely_named_columns(Role role) const {
  return ranked_columns(fields, role, loose_name_rank);
}

size_t Header::unique(Role role, size_t index) const {
  if (std::ranges::count(fields, fields[index]) == 1) return index;
  fail(Message("several columns are named {}; choose one by number, as in {}", cite(fields[index]),
               option("columns", fmt::format("{}={}", name_of(role), index + 1))));
}

std::string Header::label(size_t index) const {
  return has_names && !fields[index].empty() ? printable(fields[index]) : std::to_string(index + 1);
}

std::string Header::spelling(size_t index) const {
  const std::string name = label(index);
  const auto is_plain = [](char c) {
    return is_letter(c) || is_digit(c) || contains("_-.:", {&c, 1});
  };
  const bool serves = std::ranges::all_of(name, is_plain) && !column_number(name) &&
                      std::ranges::count(fields, name) == 1;
  return serves ? name : std::to_string(index + 1);
}

std::string Header::listing() const {
  std::vector<std::string> cited(fields.size());
  std::ranges::transform(fields, cited.begin(), cite);
  return list_of(cited);
}

std::string Header::contents() const {
  return fmt::format("{} {}, which are columns 1 to {}",
                     has_names ? "The header has" : "There is no header, and the first row has",
                     listing(), fields.size());
}

void Header::fail(const Message& problem) const {
  throw InputError("{}: {}", file_name, problem);
}

}  // namespace hastu::data
