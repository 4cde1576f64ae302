// Which column is the time, if any is, and whether another has the time of day that goes with it.
#include <cstdlib>
#include <optional>

#include "data/log/evidence.h"
#include "data/log/time_column.h"

namespace hastu::data {
namespace {

constexpr size_t kMovieLensTime = 3;  // user, item, rating, time
constexpr size_t kMostChoices = 8;    // in a question

// Not a word such as "click", nor a rating such as 4.5 or 4,5.
bool may_be_time(std::string_view value) {
  std::string number(value);
  std::ranges::replace(number, ',', '.');
  const auto time = parse_time(number);
  return time ? time->seconds() > 10 : has_digit(value);
}

// 20240131
bool is_packed_day(std::string_view value) {
  if (value.size() != 8 || !is_digits(value)) return false;
  const std::optional<Date> date = parse_date(value, "%Y%m%d");
  return date && date->year >= 1900 && date->year < 2100;
}

bool is_day(std::string_view value) {
  const std::optional<Date> date = parse_date(trim(value));
  return (date && date->clock == 0 && resembles_date(value)) || is_packed_day(value);
}

bool is_clock(std::string_view value) {
  return parse_clock(value).has_value();
}

bool may_be_packed_clock(std::string_view value) {
  return is_digits(value) && value.size() <= 6;
}

bool is_six_digit_clock(std::string_view value) {
  return is_digits(value) && value.size() == 6 && value.substr(0, 2) < "24" && value[2] < '6' &&
         value[4] < '6';
}

class TimeChooser {
 public:
  TimeChooser(const Evidence& evidence, Layout& layout)
      : evidence_(evidence), header_(evidence.header), layout_(layout) {}

  void choose() {
    const std::string& wanted = evidence_.request.time;
    if (lower_case(wanted) == "none") return;
    if (!wanted.empty()) return take_requested(wanted);

    for (size_t index = 0; index < evidence_.width(); ++index) {
      if (index == layout_.user.index || index == layout_.item.index) continue;
      if (!is_feature(index)) spare_.push_back(index);
      if (evidence_.mostly(index, is_surely_time)) timelike_.push_back(index);
    }
    if (header_.has_names) return choose_by_name();
    choose_by_place();
    if (!layout_.time || evidence_.options.first_reading) return;
    const size_t next = layout_.time->index + 1;
    if (std::ranges::count(spare_, next) > 0 && evidence_.all(next - 1, is_day) &&
        evidence_.mostly(next, is_clock)) {
      take(next - 1, next);
    }
  }

 private:
  void take(size_t time, std::optional<size_t> clock = std::nullopt) {
    layout_.time = evidence_.column(time);
    if (!clock) return;
    layout_.clock = evidence_.column(*clock);
    layout_.clock_has_seconds =
        evidence_.count(*clock, [](std::string_view value) { return value.size() > 4; }) > 0;
  }

  void take_requested(const std::string& wanted) {
    const std::vector<std::string> parts = split_sum(wanted);
    if (parts.size() != 2 || std::ranges::count(header_.fields, wanted) > 0)
      return take(header_.require(Role::kTime, wanted));
    take(header_.require(Role::kTime, parts[0]), header_.require(Role::kTime, parts[1]));
  }

  void choose_by_name() {
    const std::vector<size_t> named = named_columns();
    if (named.empty()) return choose_among_other_names();
    // Beside a "timestamp", a "time_ms" may be a duration. But a bare "date" never stands in for a
    // finer column that cannot be read.
    auto found = std::ranges::find_first_of(named, timelike_);
    if (found == named.end() || !evidence_.mostly(named.front(), is_number_or_date))
      found = named.begin();
    const size_t best = header_.unique(Role::kTime, *found);
    take(best);
    if (evidence_.options.first_reading || join_day_and_clock(named, best)) return;
    check_other_candidates(named, best);
  }

  // Best first: the lists that go with lists of items, then the file's own columns, then
  // partitions.
  std::vector<size_t> named_columns() const {
    std::vector<size_t> named = header_.named_columns(Role::kTime);
    if (evidence_.options.first_reading) return named;
    std::vector<size_t> lists;
    std::vector<size_t> nested;
    for (const size_t index : header_.loosely_named_columns(Role::kTime)) {
      if (is_list(index)) lists.push_back(index);
      if (is_timelike(index) && contains(header_.fields[index], ".")) nested.push_back(index);
    }
    if (!lists.empty()) return lists;
    if (named.empty()) return nested;
    std::ranges::stable_partition(named,
                                  [&](size_t index) { return index < evidence_.own_columns; });
    return named;
  }

  // A partition is made to divide events by their day, whatever it is called.
  void choose_among_other_names() {
    for (const size_t index : timelike_) {
      if (is_id(index)) continue;
      if (index < evidence_.own_columns) return ask_about(index);
      return take(index, clock_for(index));
    }
  }

  // A column of times of day that is named like "time" or "hour", or "order_time" beside
  // "order_date".
  std::optional<size_t> clock_for(size_t day) const {
    if (!evidence_.all(day, is_day)) return std::nullopt;
    std::string stem = plain_name(header_.fields[day]);
    stem.resize(std::min(stem.rfind("date"), stem.size()));
    for (const size_t index : spare_) {
      const std::string name = plain_name(header_.fields[index]);
      const bool is_named = name == stem + "time" || name == "time" || name == "timeofday" ||
                            name == "localtime" || name == "clock" || name == "hour";
      if (index != day && is_named && evidence_.mostly(index, is_clock)) return index;
    }
    return std::nullopt;
  }

  // True if that settles the matter.
  bool join_day_and_clock(const std::vector<size_t>& named, size_t best) {
    if (const std::optional<size_t> clock = clock_for(best)) {
      take(best, clock);
      return false;
    }
    std::vector<size_t> days = named;
    days.insert(days.end(), timelike_.begin(), timelike_.end());
    const auto day =
        std::ranges::find_if(days, [&](size_t index) { return evidence_.all(index, is_day); });
    const size_t clock = named.front();
    if (day == days.end() || *day == clock || (is_timelike(best) && best != *day)) return false;
    const bool is_certain =
        evidence_.mostly(clock, is_clock) || evidence_.all(clock, is_six_digit_clock);
    if (is_certain) {
      take(*day, clock);
    } else if (evidence_.all(clock, may_be_packed_clock)) {
      evidence_.doubt(
          "time",
          Message("{0} has days, and {1} may be their time of day or something else; pass {2}, {3} "
                  "or {4}",
                  header_.label(*day), header_.label(clock), joined_choice(*day, clock),
                  evidence_.choice(Role::kTime, *day), evidence_.choice(Role::kTime, clock)));
    } else {
      return false;
    }
    return true;
  }

  void check_other_candidates(const std::vector<size_t>& named, size_t best) const {
    // Whether the user or the item determines it, as with the day of a sign-up or a release.
    const auto is_fixed = [&](size_t index) {
      const auto fixes = [&](size_t key) {
        return evidence_.determines(key, index) && evidence_.distinct(key) < evidence_.rows.size();
      };
      return !is_list(index) && (fixes(layout_.user.index) || fixes(layout_.item.index));
    };
    // These are what a second time is often called, beside that of the event.
    const auto is_vague = [&](size_t index) {
      const std::string name = plain_name(header_.fields[index]);
      return name == "createdat" || name == "date";
    };
    for (const size_t other : timelike_) {
      if (other == best || other >= evidence_.own_columns || is_list(other) != is_list(best) ||
          is_id(other) || agree(best, other)) {
        continue;
      }
      const bool is_named =
          std::ranges::count(named, other) > 0 && (is_vague(best) || !is_vague(other));
      const bool is_contradicted = is_vague(best) && is_fixed(best) && !is_fixed(other);
      if (!is_contradicted && (!is_named || (is_fixed(other) && !is_fixed(best)))) continue;
      return evidence_.doubt(
          "time", Message("both {} and {} could be the time; pass {} or {}", header_.label(best),
                          header_.label(other), evidence_.choice(Role::kTime, best),
                          evidence_.choice(Role::kTime, other)));
    }
  }

  // Whether they are mostly within two days of each other, as a time and its local date are.
  bool agree(size_t one, size_t other) const {
    const auto readings = [](std::string_view value) {
      std::vector<int64_t> seconds;
      const std::optional<Date> date =
          is_packed_day(value) ? parse_date(value, "%Y%m%d") : parse_date(value);
      if (date) {
        for (const Date& each :
             {*date, date->ambiguous ? date->with_day_and_month_swapped() : *date}) {
          if (const std::optional<int64_t> ticks = each.microseconds())
            seconds.push_back(*ticks / kMicro);
        }
      } else if (const std::optional<Time> time = parse_time(value)) {
        seconds.push_back(time->seconds());
      }
      return seconds;
    };
    size_t apart = 0;
    for (size_t row = 0; row < evidence_.rows.size(); ++row) {
      bool is_near = false;
      for (const int64_t ours : readings(evidence_.cell(row, one))) {
        for (const int64_t theirs : readings(evidence_.cell(row, other))) {
          is_near = is_near || std::abs(ours - theirs) <= 2 * kSecondsPerDay;
        }
      }
      apart += is_near ? 0 : 1;
    }
    return 2 * apart < evidence_.rows.size();
  }

  void choose_by_place() {
    if (is_timelike(kMovieLensTime)) return take(kMovieLensTime);
    if (timelike_.size() > 1) return ask_about(timelike_.front());
    if (timelike_.size() == 1) return take(timelike_.front());
    const bool has_fourth = std::ranges::count(spare_, kMovieLensTime) > 0;
    if (!has_fourth && (spare_.empty() || evidence_.count(spare_.front(), may_be_time) == 0))
      return;
    const size_t index = has_fourth ? kMovieLensTime : spare_.front();
    take(index);
    if (may_be_counts(index)) {
      evidence_.doubt(
          "time",
          Message("column {} has small numbers, which may be times or counts; order events by it "
                  "with {}, or keep the file's order with {}",
                  index + 1, evidence_.choice(Role::kTime, index), option("columns", "time=none")));
    }
  }

  // It matters only if ordering by them moves an event.
  bool may_be_counts(size_t index) const {
    constexpr size_t kFewestRows = 8;
    std::unordered_map<std::string_view, int64_t> latest;
    bool is_in_order = true;
    for (size_t row = 0; row < evidence_.rows.size(); ++row) {
      const std::optional<Time> time = parse_time(evidence_.cell(row, index));
      if (!time || time->seconds() >= 10'000'000) return false;
      int64_t& before =
          latest.try_emplace(evidence_.cell(row, layout_.user.index), time->ticks).first->second;
      is_in_order = is_in_order && before <= time->ticks;
      before = time->ticks;
    }
    return !is_in_order && evidence_.rows.size() >= kFewestRows;
  }

  // The column is read meanwhile, so that a question about its dates is asked at once.
  void ask_about(size_t index) {
    const std::optional<size_t> clock = clock_for(index);
    Message choices = clock ? joined_choice(index, *clock) : evidence_.choice(Role::kTime, index);
    for (const size_t other :
         std::span(timelike_).first(std::min(timelike_.size(), kMostChoices))) {
      if (other > index && !is_id(other))
        choices += Message(", or by column {} with {}", header_.label(other),
                           evidence_.choice(Role::kTime, other));
    }
    evidence_.questions.ask("time", Message("{}: column {} may hold the times; order events by it "
                                            "with {}, or keep the file's order with {}",
                                            header_.file_name, header_.label(index), choices,
                                            option("columns", "time=none")));
    take(index, clock);
  }

  Message joined_choice(size_t day, size_t clock) const {
    return option("columns", "time=" + header_.spelling(day) + '+' + header_.spelling(clock));
  }

  // Without a header, "rating" is the third column.
  bool is_feature(size_t index) const {
    return std::ranges::any_of(evidence_.request.feature_columns(), [&](const std::string& wanted) {
      return column_number(wanted) == index + 1 || (index == 2 && plain_name(wanted) == "rating");
    });
  }
  bool is_id(size_t index) const { return plain_name(header_.fields[index]).ends_with("id"); }
  bool is_timelike(size_t index) const { return std::ranges::count(timelike_, index) > 0; }
  bool is_list(size_t index) const {
    return std::ranges::count(layout_.lists, index, &Layout::List::index) > 0;
  }

  const Evidence& evidence_;
  const Header& header_;
  Layout& layout_;
  std::vector<size_t> spare_;     // without a role
  std::vector<size_t> timelike_;  // with dates or recent Unix times
};

}  // namespace

bool is_number_or_date(std::string_view value) {
  return parse_time(value) || resembles_date(value);
}

bool is_surely_time(std::string_view value) {
  const auto time = parse_time(value);
  return resembles_date(value) ||
         (time && time->seconds() > 631'152'000 && time->seconds() < 4'102'444'800);
}

void choose_time(const Evidence& evidence, Layout& layout) {
  TimeChooser(evidence, layout).choose();
}

}  // namespace hastu::data
