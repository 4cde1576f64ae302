#include "data/log/layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "core/text.h"
#include "data/log/time_column.h"

namespace hastu::data {
namespace {

constexpr size_t kMovieLensTime = 3;  // user, item, rating, time

bool has_digit(std::string_view value) {
  return std::ranges::any_of(value, is_digit);
}

bool is_number_or_date(std::string_view value) {
  return parse_time(value) || resembles_date(value);
}

// A date, or a Unix time between 1990 and 2100.
bool is_surely_time(std::string_view value) {
  const auto time = parse_time(value);
  return resembles_date(value) ||
         (time && time->seconds() > 631'152'000 && time->seconds() < 4'102'444'800);
}

// Not a word such as "click", nor a rating such as 4.5 or 4,5.
bool may_be_time(std::string_view value) {
  std::string number(value);
  std::ranges::replace(number, ',', '.');
  const auto time = parse_time(number);
  return time ? time->seconds() > 10 : has_digit(value);
}

class Chooser {
 public:
  Chooser(const std::string& file_name, const Sample& sample, const ColumnRequest& request)
      : header_{file_name, sample.rows.front()},
        first_(sample.rows.front()),
        body_(sample.rows),
        request_(request) {
    body_ = body_.subspan(1);
    header_.has_names = sample.starts_with_header || first_row_is_header();
    if (!header_.has_names) body_ = sample.rows;
  }

  Layout layout() const {
    const size_t user = id_column(Role::kUser, request_.user);
    const size_t item = id_column(Role::kItem, request_.item);
    const std::optional<size_t> time = time_column(user, item);
    if (user == item || time == user || time == item) {
      header_.fail(Message("column {} cannot play two roles; give all three with {}",
                           header_.label(time == item ? item : user), option("columns")));
    }
    // A separator may end some lines and not others.
    size_t filled = first_.size();
    while (filled > 0 && first_[filled - 1].empty()) --filled;
    const bool spare_third = first_.size() > 2 && user != 2 && item != 2 && time != 2;
    Layout layout{.has_header = header_.has_names,
                  .most_fields = first_.size(),
                  .user = column(user),
                  .item = column(item),
                  .time = time ? std::optional(column(*time)) : std::nullopt,
                  .features = choose_features(header_, request_, user, spare_third)};
    layout.fewest_fields = std::max(filled, layout.used().back() + 1);
    return layout;
  }

 private:
  using ValueTest = bool (*)(std::string_view);

  bool first_row_is_header() const {
    if (names_user_and_item(first_, request_)) return true;
    std::vector<std::string> requested = request_.feature_columns();
    requested.insert(requested.end(), {request_.user, request_.item, request_.time});
    for (const std::string& wanted : requested) {
      if (!wanted.empty() && !column_number(wanted) && header_.find_name(wanted)) return true;
    }
    if (std::ranges::any_of(first_, is_number_or_date)) return false;
    for (const Role role : {Role::kUser, Role::kItem, Role::kTime}) {
      if (!header_.named_columns(role).empty()) return true;
    }
    // Unknown names still stand out above a column of numbers, or of IDs such as "u17".
    for (size_t index = 0; index < first_.size() && !body_.empty(); ++index) {
      if (count(index, is_number_or_date) == body_.size()) return true;
      if (!has_digit(first_[index]) && count(index, has_digit) == body_.size()) return true;
    }
    return false;
  }

  size_t id_column(Role role, const std::string& wanted) const {
    if (!wanted.empty()) return header_.require(role, wanted);
    if (!header_.has_names) {
      const size_t index = role == Role::kUser ? 0 : 1;
      if (!mostly(index, resembles_date)) return index;
      header_.fail(Message("column {} holds dates, not {} IDs; say which column is which with {}",
                           index + 1, name_of(role),
                           option("columns", "user=NUMBER,item=NUMBER,time=NUMBER")));
    }
    const std::vector<size_t> named = header_.named_columns(role);
    if (!named.empty()) return header_.unique(role, named.front());
    header_.fail(Message("no {} column among {}; choose one with {}", name_of(role),
                         header_.listing(),
                         option("columns", fmt::format("{}=NAME", name_of(role)))));
  }

  std::optional<size_t> time_column(size_t user, size_t item) const {
    if (lower_case(request_.time) == "none") return std::nullopt;
    if (!request_.time.empty()) return header_.require(Role::kTime, request_.time);

    std::vector<size_t> spare;
    std::vector<size_t> timelike;
    for (size_t index = 0; index < first_.size(); ++index) {
      if (index == user || index == item) continue;
      if (!is_feature(index)) spare.push_back(index);
      if (mostly(index, is_surely_time)) timelike.push_back(index);
    }
    return header_.has_names ? time_by_name(timelike) : time_by_place(spare, timelike);
  }

  std::optional<size_t> time_by_name(const std::vector<size_t>& timelike) const {
    const std::vector<size_t> named = header_.named_columns(Role::kTime);
    if (!named.empty()) {
      // Beside a "timestamp", a "time_ms" may be a duration. But a bare "date" never stands in for
      // a finer column that cannot be read.
      auto best = std::ranges::find_first_of(named, timelike);
      if (best == named.end() || !mostly(named.front(), is_number_or_date)) best = named.begin();
      return header_.unique(Role::kTime, *best);
    }
    for (const size_t index : timelike) {
      if (!plain_name(first_[index]).ends_with("id")) ask_about_time(index);
    }
    return std::nullopt;
  }

  std::optional<size_t> time_by_place(const std::vector<size_t>& spare,
                                      const std::vector<size_t>& timelike) const {
    if (std::ranges::count(timelike, kMovieLensTime) > 0) return kMovieLensTime;
    if (timelike.size() > 1) ask_about_time(timelike.front());
    if (timelike.size() == 1) return timelike.front();
    if (std::ranges::count(spare, kMovieLensTime) > 0) return kMovieLensTime;
    if (!spare.empty() && count(spare.front(), may_be_time) > 0) return spare.front();
    return std::nullopt;
  }

  // Without a header, "rating" is the third column.
  bool is_feature(size_t index) const {
    return std::ranges::any_of(request_.feature_columns(), [&](const std::string& wanted) {
      return column_number(wanted) == index + 1 || (index == 2 && plain_name(wanted) == "rating");
    });
  }

  size_t count(size_t index, ValueTest test) const {
    return std::ranges::count_if(
        body_, [&](const auto& row) { return index < row.size() && test(row[index]); });
  }
  bool mostly(size_t index, ValueTest test) const { return 2 * count(index, test) > body_.size(); }

  Column column(size_t index) const { return {index, header_.label(index)}; }

  [[noreturn]] void ask_about_time(size_t index) const {
    header_.fail(
        Message("column {} may hold the times; order events by it with {}, or keep the file's "
                "order with {}",
                header_.label(index), option("columns", "time=" + header_.label(index)),
                option("columns", "time=none")));
  }

  Header header_;
  const std::vector<std::string>& first_;
  std::span<const std::vector<std::string>> body_;  // the rows that hold events
  const ColumnRequest& request_;
};

}  // namespace

std::vector<size_t> Layout::used() const {
  std::vector<size_t> indices = features.used();
  indices.insert(indices.end(), {user.index, item.index, time.value_or(user).index});
  std::ranges::sort(indices);
  indices.erase(std::unique(indices.begin(), indices.end()), indices.end());
  return indices;
}

Layout choose_layout(const std::string& file_name, const Sample& sample,
                     const ColumnRequest& request) {
  return Chooser(file_name, sample, request).layout();
}

}  // namespace hastu::data
