#include "data/datasets/sequence_rows.h"

#include <fmt/format.h>

#include <array>

#include "core/error.h"
#include "core/text.h"
#include "data/log/header.h"

namespace hastu::data {
namespace {

constexpr std::array<std::string_view, 10> kStars{"0.5", "1",   "1.5", "2",   "2.5",
                                                  "3",   "3.5", "4",   "4.5", "5"};

bool is_list(std::string_view field) {
  return field.starts_with('[') && field.ends_with(']');
}

}  // namespace

// A user's row may be too long to be in the sample.
bool has_sequences(const Sample& sample, const NamedSet& set) {
  const Header header{.fields = sample.rows.front()};
  const std::optional<size_t> item = header.find_name(set.items.name);
  if (!item) return false;
  return sample.rows.size() == 1 ||
         (*item < sample.rows[1].size() && is_list(sample.rows[1][*item]));
}

SequenceRows::SequenceRows(RowReader& users, std::vector<std::string> names, const NamedSet& set)
    : users_(users),
      set_(set),
      names_(std::move(names)),
      width_(names_.size()),
      item_(Header{.fields = names_}.find_name(set.items.name).value_or(0)),
      action_(Header{.fields = names_}.find_name(set.actions.name)) {
  if (action_ && set.kind == NamedSet::Kind::kKuaiRand) {
    names_.insert(names_.end(), set.tasks.begin(), set.tasks.end());
  }
  row_.resize(names_.size());
}

Row SequenceRows::next() {
  if (event_ == length_ && !start_user()) return {};
  ++event_;
  for (List& list : lists_) {
    const std::string_view value = list.rest.substr(0, list.rest.find(','));
    row_[list.column] = trim(value);
    list.rest.remove_prefix(std::min(value.size() + 1, list.rest.size()));
    if (list.column == action_) spell_out_action(list.column);
  }
  return row_;
}

bool SequenceRows::start_user() {
  const Row row = users_.next();
  if (row.empty()) return false;
  if (row.size() != width_) {
    users_.fail(fmt::format("the row has {} fields, but the header has {}", row.size(), width_));
  }
  std::ranges::copy(row, row_.begin());
  event_ = 0;
  length_ = std::ranges::count(row[item_], ',') + 1;

  lists_.clear();
  for (size_t column = 0; column < width_; ++column) {
    const std::string_view field = row[column];
    if (column != item_ && column != action_ && !is_list(field)) continue;
    if (!is_list(field) || std::ranges::count(field, ',') + 1 != length_) {
      users_.fail(fmt::format("column {} has {}, which is not a list of {} values", names_[column],
                              cite(field), length_));
    }
    lists_.push_back({column, field.substr(1, field.size() - 2)});
  }
  return true;
}

void SequenceRows::spell_out_action(size_t column) {
  const size_t bound = set_.classes > 0 ? set_.classes : size_t{1} << set_.tasks.size();
  const size_t action = column_number(row_[column]).value_or(bound);
  if (action >= bound) {
    fail(fmt::format("column {} has {}, but the actions of {} are 0 to {}", names_[column],
                     cite(row_[column]), set_.name, bound - 1));
  }
  if (set_.kind == NamedSet::Kind::kWholeStars) row_[column] = kStars[2 * action + 1];
  if (set_.kind == NamedSet::Kind::kHalfStars) row_[column] = kStars[action];
  for (size_t bit = 0; width_ + bit < row_.size(); ++bit) {
    row_[width_ + bit] = (action >> bit & 1) != 0 ? "1" : "0";
  }
}

std::string SequenceRows::place() const {
  return fmt::format("{}, event {}", users_.place(), event_);
}

void SequenceRows::fail(const Message& problem) const {
  throw InputError("{}: {}", place(), problem);
}

}  // namespace hastu::data
