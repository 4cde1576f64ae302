#include "train/erased_rows.h"

#include <memory>
#include <utility>

namespace hastu::train {

void empty_erased_rows(const state::Erasures& erasures, const data::IdMap& returned,
                       data::AttributeTable& users) {
  data::IdMap kept;
  for (int32_t row = 0; row < users.ids.size(); ++row) {
    const std::string_view user = users.ids[row];
    if (!erasures.until(user) || returned.find(user)) kept.add(user);
  }
  if (kept.size() < users.ids.size()) users = data::rows_of(data::rows_of(users, kept), users.ids);
}

void empty_erased_rows(const state::Erasures& erasures, model::Vocabulary& vocabulary) {
  for (model::Column& column : vocabulary.columns) {
    if (erasures.empty() || column.scope != model::Scope::kUser || !column.attributes) continue;
    model::Attributes attributes = *column.attributes;
    empty_erased_rows(erasures, {}, attributes.table);
    column.attributes = std::make_shared<const model::Attributes>(std::move(attributes));
  }
}

}  // namespace hastu::train
