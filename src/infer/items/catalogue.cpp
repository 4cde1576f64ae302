#include "infer/items/catalogue.h"

#include <algorithm>

namespace hastu::infer {
namespace {

constexpr int32_t kMostRecentRows = 2048;
constexpr size_t kMostChangesOfAnEra = 1 << 14;

}  // namespace

Catalogue::Catalogue(const data::IdMap& trained, std::shared_ptr<const data::AttributeTable> table,
                     NewItems new_items, int32_t rows)
    : trained_(trained),
      new_items_(new_items),
      rows_(rows),
      table_(table ? std::move(table) : std::make_shared<const data::AttributeTable>()) {
  if (new_items == NewItems::kVectors) rows_ = std::max(rows_, table_->ids.size());
  for (int32_t row = trained.size(); row < table_->ids.size(); ++row) {
    add(table_->ids[row]);
    if (new_items == NewItems::kVectors) make_known(row, /*with_vector=*/true);
  }
}

std::optional<int32_t> Catalogue::find(std::string_view id) const {
  const std::optional<int32_t> item = index_of(id);
  return item && is_known(*item) ? item : std::nullopt;
}

std::string_view Catalogue::id(int32_t item) const {
  return item < trained_.size() ? trained_[item] : new_ids_[item - trained_.size()];
}

std::optional<int32_t> Catalogue::meet(std::string_view id) {
  if (const std::optional<int32_t> item = find(id)) return item;
  if (new_items_ == NewItems::kNothing) return std::nullopt;
  const int32_t item = add(id);
  make_known(item, /*with_vector=*/false);
  return item;
}

std::vector<int32_t> Catalogue::put(const data::AttributeTable& rows) {
  recent_ = data::merged(recent_, rows);
  std::vector<int32_t> items(rows.ids.size());
  for (int32_t row = 0; row < rows.ids.size(); ++row) {
    items[row] = add(rows.ids[row]);
    if (new_items_ == NewItems::kVectors) make_known(items[row], /*with_vector=*/true);
    note_change(items[row]);
  }
  if (recent_.ids.size() > kMostRecentRows) fold_recent_rows();
  return items;
}

void Catalogue::set_withdrawn(std::string_view id, bool is_withdrawn) {
  if (!is_withdrawn && !index_of(id)) return;
  const int32_t item = add(id);
  if (is_withdrawn ? withdrawn_.insert(item).second : withdrawn_.erase(item) > 0) note_change(item);
}

void Catalogue::offer_only(std::span<const int32_t> items) {
  only_.emplace(items.begin(), items.end());
  start_era();
}

data::AttributeTable Catalogue::rows_of(const data::IdMap& ids) const {
  data::AttributeTable rows{.ids = ids};
  for (const data::Attribute& column : table_->columns) {
    rows.columns.push_back({.name = column.name, .type = column.type});
  }
  for (int32_t index = 0; index < ids.size(); ++index) {
    const std::optional<int32_t> item = index_of(ids[index]);
    const Row row = item ? row_of(*item) : Row{*table_, table_->ids.size()};
    for (size_t column = 0; column < rows.columns.size(); ++column) {
      if (row.index < row.table.ids.size()) {
        rows.columns[column].add_row(row.table.columns[column], row.index);
      } else {
        rows.columns[column].add_empty_row();
      }
    }
  }
  return rows;
}

Cell Catalogue::cell(int32_t item, size_t column) const {
  using Type = data::AttributeType;
  const Row row = row_of(item);
  const data::Attribute& cells = row.table.columns[column];
  if (row.index >= row.table.ids.size() || cells.is_empty(row.index)) return {};
  if (cells.type == Type::kNumber) return cells.of_row(cells.numbers, row.index).front();
  if (cells.type == Type::kVector) {
    const std::span<const float> vector = cells.of_row(cells.vectors, row.index);
    return std::vector(vector.begin(), vector.end());
  }
  const std::span<const int32_t> entries = cells.of_row(cells.entries, row.index);
  if (cells.type != Type::kTags) return std::string(cells.values[entries.front()]);
  std::vector<std::string> tags;
  for (const int32_t entry : entries) tags.emplace_back(cells.values[entry]);
  return tags;
}

Cell Catalogue::cell(std::string_view id, size_t column) const {
  const std::optional<int32_t> item = index_of(id);
  return item ? cell(*item, column) : Cell();
}

ItemSet Catalogue::offered(const data::Where* where) const {
  ItemSet set(rows_, trained_.size());
  for (int32_t item = trained_.size(); item < size(); ++item) {
    if (is_known(item)) set.insert(item);
  }
  for (const int32_t item : withdrawn_) {
    if (item < rows_) set.erase(item);
  }
  if (only_) {
    ItemSet listed(rows_);
    for (const int32_t item : *only_) listed.insert(item);
    set &= listed;
  }
  if (where == nullptr) return set;

  std::vector<uint8_t> passed = where->matches(*table_, 0, size());
  const std::vector<uint8_t> of_recent = where->matches(recent_, 0, recent_.ids.size());
  for (int32_t row = 0; row < recent_.ids.size(); ++row) {
    passed[index_of(recent_.ids[row]).value()] = of_recent[row];
  }
  set.keep_marked(passed);
  return set;
}

bool Catalogue::is_offered(int32_t item, const data::Where* where) const {
  if (!is_known(item) || withdrawn_.contains(item) || (only_ && !only_->contains(item)))
    return false;
  const Row row = row_of(item);
  return where == nullptr || where->matches(row.table, row.index, 1).front() != 0;
}

std::optional<int32_t> Catalogue::index_of(std::string_view id) const {
  if (const std::optional<int32_t> item = trained_.find(id)) return item;
  const std::optional<int32_t> place = new_ids_.find(id);
  return place ? std::optional(trained_.size() + *place) : std::nullopt;
}

int32_t Catalogue::add(std::string_view id) {
  if (const std::optional<int32_t> item = trained_.find(id)) return *item;
  const int32_t place = new_ids_.add(id);
  states_.resize(new_ids_.size());
  return trained_.size() + place;
}

void Catalogue::make_known(int32_t item, bool with_vector) {
  if (item < trained_.size()) return;
  State& state = states_[item - trained_.size()];
  new_known_ += state.is_known ? 0 : 1;
  state = {.has_vector = state.has_vector || with_vector, .is_known = true};
  if (item < rows_) return note_change(item);
  rows_ = with_spare_rows(item + 1, trained_.size());
  start_era();
}

void Catalogue::note_change(int32_t item) {
  if (item >= rows_) return;  // it is in no set
  changed_.push_back(item);
  if (changed_.size() > kMostChangesOfAnEra) start_era();
}

void Catalogue::start_era() {
  ++era_;
  changed_.clear();
}

Catalogue::Row Catalogue::row_of(int32_t item) const {
  const std::optional<int32_t> row = recent_.empty() ? std::nullopt : recent_.ids.find(id(item));
  return row ? Row{recent_, *row} : Row{*table_, item};
}

void Catalogue::fold_recent_rows() {
  data::IdMap ids = table_->ids;
  for (int32_t item = ids.size(); item < size(); ++item) ids.add(id(item));
  table_ = std::make_shared<const data::AttributeTable>(rows_of(ids));
  recent_ = {};
}

// Each spare row costs every search a little, and running out of them costs one pause.
int32_t with_spare_rows(int32_t items, int32_t trained) {
  return items + 256 + trained / 64 + (items - trained) / 2;
}

}  // namespace hastu::infer
