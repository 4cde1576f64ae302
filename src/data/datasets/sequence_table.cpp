#include "data/datasets/sequence_table.h"

#include <algorithm>
#include <array>
#include <optional>

#include "core/text.h"
#include "data/columns/lists.h"
#include "data/log/header.h"

namespace hastu::data {
namespace {

constexpr std::array<std::string_view, 10> kStars{"0.5", "1",   "1.5", "2",   "2.5",
                                                  "3",   "3.5", "4",   "4.5", "5"};

class SequenceTable : public Table {
 public:
  SequenceTable(std::unique_ptr<Table> users, const NamedSet& set)
      : Table(*users), users_(std::move(users)), set_(set), width_(sample.rows.front().size()) {
    format = "one row a user";
    sample.header = HeaderRow::kYes;
    sample.rows.resize(1);
    Fields& names = sample.rows.front();
    item_ = Header{.fields = names}.find_name(set.items.name).value_or(0);
    action_ = Header{.fields = names}.find_name(set.actions.name);
    if (action_ && set.kind == NamedSet::Kind::kKuaiRand)
      names.insert(names.end(), set.tasks.begin(), set.tasks.end());
  }

  void start(const Selection& selection) override {
    for (size_t column = 0; column < width_; ++column) {
      const bool is_selected = std::ranges::binary_search(selection.columns, column);
      if (is_selected || column == item_ || column == action_) columns_.push_back(column);
    }
    users_->start({columns_, true, width_, width_});
  }

  Batch read() override {
    Batch batch;
    do {  // a user may have no events
      batch = users_->read();
      if (batch.size() == 0) return batch;
      for (const size_t column : columns_) split_own_lists(batch, column);
      explode(batch, item_, sample.rows.front());
    } while (batch.size() == 0);
    batch.columns.resize(sample.rows.front().size());
    if (action_) spell_out_actions(batch, *action_);
    return batch;
  }

 private:
  // A context may be a range such as "[1,5)".
  static void split_own_lists(Batch& batch, size_t column) {
    const Value& first = batch.columns[column].front();
    if (first.is(Value::Type::kText) && is_bracketed_list(first.text()))
      split_lists(batch, column, kBrackets);
  }

  void spell_out_actions(Batch& batch, size_t column) const {
    const size_t bound = set_.classes > 0 ? set_.classes : size_t{1} << set_.tasks.size();
    for (size_t row = 0; row < batch.size(); ++row) {
      Value& value = batch.columns[column][row];
      const std::string_view text = spell(value, batch.arena);
      const size_t action = parse_as<size_t>(text).value_or(bound);
      if (action >= bound) {
        throw InputError("{}: column {} has {}, but the actions of {} are 0 to {}",
                         batch.place(row), sample.rows.front()[column], cite(text), set_.name,
                         bound - 1);
      }
      if (set_.kind == NamedSet::Kind::kWholeStars) value = Value::of_text(kStars[2 * action + 1]);
      if (set_.kind == NamedSet::Kind::kHalfStars) value = Value::of_text(kStars[action]);
      for (size_t bit = 0; width_ + bit < batch.columns.size(); ++bit) {
        batch.columns[width_ + bit].push_back(Value::of_text((action >> bit & 1) != 0 ? "1" : "0"));
      }
    }
  }

  std::unique_ptr<Table> users_;
  const NamedSet& set_;
  size_t width_;  // of the file
  size_t item_ = 0;
  std::optional<size_t> action_;
  std::vector<size_t> columns_;  // that are read of it
};

}  // namespace

// A user's row may be too long to be in the sample.
bool has_sequences(const Sample& sample, const NamedSet& set) {
  const Header header{.fields = sample.rows.front()};
  const std::optional<size_t> item = header.find_name(set.items.name);
  if (!item || sample.separator.text.empty()) return false;
  return sample.rows.size() == 1 ||
         (*item < sample.rows[1].size() && is_bracketed_list(sample.rows[1][*item]));
}

std::unique_ptr<Table> open_sequences(std::unique_ptr<Table> users, const NamedSet& set) {
  return std::make_unique<SequenceTable>(std::move(users), set);
}

}  // namespace hastu::data
