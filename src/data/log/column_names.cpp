#include "data/log/column_names.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/error.h"
#include "data/columns/scanner.h"

namespace hastu::data {
namespace {

// Best first. Each user and item name also stands for itself followed by "id".
constexpr std::array<std::string_view, 7> kUsualNames{
    " user uid customer visitor reviewer member client account username session ",
    " item iid movie product video parentasin asin sku article track song book isbn business "
    "content news game anime artist ",
    " timestampms timems tsms timestamp unixtimestamp unixtime unixreviewtime eventtimestamp "
    "eventtime time datetime ts epoch createdat eventdate date tdat ",
    " label labels target y clicked click ",
    "",
    "",
    ""};

// Up to a comma, unless that is the decimal mark of a comparison such as rating>=3,5.
std::string_view first_pair(std::string_view text) {
  const std::string_view pair = text.substr(0, text.find(','));
  Scanner after{text.substr(pair.size())};
  const bool is_decimal = pair.find_first_of("<>") != pair.npos && is_digit(pair.back()) &&
                          after.skip(",") && after.skip_run_of("0123456789");
  return is_decimal ? text.substr(0, text.find(',', pair.size() + 1)) : pair;
}

std::vector<std::string_view> pairs_in(std::string_view text) {
  std::vector<std::string_view> pairs;
  for (size_t start = 0; start < text.size(); start += pairs.back().size() + 1) {
    pairs.push_back(first_pair(text.substr(start)));
  }
  return pairs;
}

std::string role_in(std::string_view pair) {
  return lower_case(trim(pair.substr(0, pair.find('='))));
}

void assign(ColumnRequest& request, Role role, std::string_view value) {
  const bool is_none = lower_case(value) == "none";
  if (role == Role::kUser) request.user = value;
  if (role == Role::kItem) request.item = value;
  if (role == Role::kTime) request.time = value;
  if (role == Role::kLabel) request.label = is_none ? Formula() : Formula::parse(value);
  if (role == Role::kAction) request.action = is_none ? Formula() : Formula::parse(value);
  if (role != Role::kDetail && role != Role::kContext) return;

  const std::vector<std::string>& names =
      (role == Role::kDetail ? request.details : request.contexts)
          .emplace(is_none ? std::vector<std::string>() : split_sum(value));
  for (const std::string& name : names) {
    if (name.empty() || std::ranges::count(names, name) > 1) {
      throw InputError("{} has an empty or repeated name",
                       option("columns", fmt::format("{}={}", name_of(role), value)));
    }
  }
}

}  // namespace

std::string_view name_of(Role role) {
  return std::array{
      "user", "item", "time", "label", "action", "detail", "context"}[static_cast<size_t>(role)];
}

std::string plain_name(std::string_view name) {
  std::string plain = lower_case(name);
  for (const std::string_view type : {":token", ":float"}) {
    if (plain.ends_with(type)) plain.resize(plain.size() - type.size());
  }
  for (const std::string_view invisible : {kByteOrderMark, kNoBreakSpace}) {
    for (size_t at = 0; (at = plain.find(invisible, at)) != plain.npos;)
      plain.erase(at, invisible.size());
  }
  std::erase_if(
      plain, [](char c) { return std::string_view(" _-.#()").find(c) != std::string_view::npos; });
  return plain;
}

std::optional<size_t> usual_name_rank(Role role, std::string_view name) {
  const std::string_view usual = kUsualNames[static_cast<size_t>(role)];
  const std::string plain = plain_name(name);
  if ((role == Role::kUser || role == Role::kItem) && plain.ends_with("id")) {
    const size_t place = usual.find(' ' + plain.substr(0, plain.size() - 2) + ' ');
    if (place != usual.npos) return place;
  }
  const size_t place = usual.find(' ' + plain + ' ');
  if (place == usual.npos) return std::nullopt;
  return place + 1;  // "user_id" beats "user"
}

bool names_a_list(std::string_view name) {
  const std::string plain = plain_name(name);
  return plain.ends_with("list") || plain.ends_with("seq") || plain.ends_with("sequence") ||
         plain.ends_with("history") || plain.ends_with("ids") ||
         (plain.ends_with('s') && !usual_name_rank(Role::kItem, name) &&
          loose_name_rank(Role::kItem, name));
}

std::optional<size_t> loose_name_rank(Role role, std::string_view name) {
  for (std::string_view part = before(name, ":"); !part.empty(); part = after(part, ".")) {
    std::string plain = plain_name(part);
    if (role == Role::kItem && (plain == "history" || plain == "sequence" || plain == "seq")) {
      return kUsualNames[static_cast<size_t>(role)].size();
    }
    if (plain.ends_with("sid") && !usual_name_rank(role, plain))
      plain.erase(plain.size() - 3, 1);  // items.id
    for (const std::string_view ending : {"", "list", "sequence", "seq", "history", "s"}) {
      if (plain.ends_with(ending)) plain.resize(plain.size() - ending.size());
      if (const std::optional<size_t> rank = usual_name_rank(role, plain)) return rank;
    }
  }
  return std::nullopt;
}

std::string merge_columns(std::string_view base, std::string_view given) {
  if (given.empty()) return std::string(base);
  const std::vector<std::string_view> given_pairs = pairs_in(given);
  std::string merged;
  for (const std::string_view pair : pairs_in(base)) {
    if (std::ranges::count(given_pairs, role_in(pair), role_in) == 0) merged.append(pair) += ',';
  }
  merged += given;
  return merged;
}

bool names_user_and_item(std::span<const std::string> row, const ColumnRequest& request) {
  const auto names = [&](Role role, const std::string& wanted) {
    const bool by_name = !std::ranges::all_of(wanted, is_digit);
    return std::ranges::any_of(row, [&](const std::string& name) {
      return usual_name_rank(role, name) || (by_name && plain_name(name) == plain_name(wanted));
    });
  };
  if (const std::optional<Role> role = request.table_of) {
    return names(*role, *role == Role::kUser ? request.user : request.item) || names(*role, "id");
  }
  return names(Role::kUser, request.user) && names(Role::kItem, request.item);
}

std::vector<std::string> ColumnRequest::feature_columns() const {
  std::vector<std::string> names = contexts.value_or(std::vector<std::string>());
  if (details) names.insert(names.end(), details->begin(), details->end());
  for (const Formula& formula : {label.value_or(Formula()), action.value_or(Formula())}) {
    std::ranges::transform(formula.terms, std::back_inserter(names), &Term::column);
  }
  return names;
}

ColumnRequest ColumnRequest::parse(std::string_view text) {
  constexpr std::array kRoles{Role::kUser,   Role::kItem,   Role::kTime,   Role::kLabel,
                              Role::kAction, Role::kDetail, Role::kContext};
  ColumnRequest request;
  std::array<bool, kRoles.size()> given{};
  for (const std::string_view pair : pairs_in(text)) {
    const size_t equals = pair.find('=');
    const std::string name = role_in(pair);
    const std::string_view value = equals == pair.npos ? "" : trim(pair.substr(equals + 1));
    const auto role =
        std::ranges::find(kRoles, std::string_view(name), [](Role each) { return name_of(each); });
    if (role == kRoles.end() || value.empty()) {
      throw InputError(
          "{} takes user=COLUMN,item=COLUMN,time=COLUMN,action=COLUMN,detail=COLUMN+COLUMN,"
          "label=COLUMN+COLUMN,context=COLUMN+COLUMN, not {}",
          option("columns"), cite(pair));
    }
    if (std::exchange(given[role - kRoles.begin()], true)) {
      throw InputError("{} gives the {} twice", option("columns"), name);
    }
    assign(request, *role, value);
  }
  return request;
}

}  // namespace hastu::data
