#include "infer/score/item_index.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "core/error.h"
#include "core/structs.h"
#include "data/log/id_key.h"
#include "infer/score/sharded_search.h"
#include "parallel/mesh.h"

namespace hastu::infer {
namespace {

constexpr int kItemsAtOnce = 1 << 15;  // from a dynamic table

ops::UnitVectors vectors_for(Arena& arena, const model::Model& model, const data::IdMap& items) {
  if (model.config().ranking) throw InputError("a ranking model cannot search the catalogue");
  const model::Feature& item = model.config().schema.item();
  if (item.is_dynamic() ? items.size() != item.values : items.size() > item.values) {
    throw InputError("the model has {} items, but got the IDs of {}", item.values, items.size());
  }
  if (model.rounded_items() != nullptr) return model.rounded_items()->vectors();
  return {arena, model.item_shard().size_of(item.values), model::padded(model.config().width),
          item.is_dynamic() ? Tensor() : model.dense_table(item).master};
}

}  // namespace

Scores scores_of(std::span<const ops::ScoredItem> sorted) {
  Scores result{std::vector<int32_t>(sorted.size()), std::vector<float>(sorted.size())};
  std::ranges::transform(sorted, result.items.begin(), &ops::ScoredItem::item);
  std::ranges::transform(sorted, result.values.begin(), &ops::ScoredItem::score);
  return result;
}

void merge_candidates(std::span<const int32_t> items, std::span<const float> scores, int top,
                      std::vector<ops::ScoredItem>& best) {
  const size_t found = best.size();
  const uint64_t least = std::ssize(best) >= top && top > 0 ? best.back().order : 0;
  for (size_t index = 0; index < items.size(); ++index) {
    const ops::ScoredItem scored = ops::ScoredItem::of(scores[index], items[index]);
    if (scores[index] != ops::kRemovedScore && scored.order > least) best.push_back(scored);
  }
  if (best.size() == found) return;
  ops::keep_best(best, top);
  std::ranges::sort(best, std::greater(), &ops::ScoredItem::order);
}

ItemIndex::ItemIndex(Arena& arena, const model::Model& model, const data::IdMap& items,
                     Limits limits)
    : model_(model),
      items_(vectors_for(arena, model, items)),
      users_(arena, limits.users, items_.view().width),
      search_(ops::make_search(arena, items_, users_, std::min(limits.top, size()))),
      sets_(arena.device(), model.config().schema.item().values) {
  if (model.item_shard().count > 1) {
    search_ =
        std::make_unique<ShardedSearch>(arena, std::move(search_), model.mesh()->replicas.host(),
                                        model.config().schema.item().values);
  }
  if (model.config().schema.item().is_dynamic()) {
    table_.emplace(arena, model, model::KeyCounts{.items = std::min(size(), kItemsAtOnce)},
                   model::Use::kInference);
    batch_keys_ = table_->allocate_keys(arena);
    keys_ = copy_to_device<int64_t>(arena, data::keys_of(items));
  }
}

void ItemIndex::refresh(int32_t first, int32_t count) {
  if (table_) {
    refresh_from_table(first, first + count);
  } else if (model_.rounded_items() == nullptr) {
    const Tensor rows = model_.dense_table(model_.config().schema.item()).master;
    items_.write(first, count, rows.slice(0, first, count));
  }
  if (graph_) graph_->link(first, count);
}

void ItemIndex::set_priors(std::span<const float> priors) {
  if (!priors.empty()) {
    const size_t first = model_.item_shard().first_of(model_.config().schema.item().values);
    priors = priors.subspan(std::min(first, priors.size()));
    items_.set_priors(0, priors.first(std::min<size_t>(size(), priors.size())));
  } else if (has_priors_) {
    items_.set_priors(0, std::vector<float>(size()));
  }
  has_priors_ = !priors.empty();
}

// A batch of items alone: the other tables' counts of keys stay zero.
void ItemIndex::refresh_from_table(int32_t begin, int32_t end) {
  const Device& device = items_.device();
  ops::FeaturePlace place{};
  table_->place_keys(model_.config().schema.item(), place);
  for (int32_t first = begin; first < end; first += kItemsAtOnce) {
    const int32_t count = std::min(kItemsAtOnce, end - first);
    device.copy(batch_keys_.keys + place.first_key, keys_ + first, count * sizeof(int64_t));
    device.copy(batch_keys_.counts + place.span, &count, sizeof(count));
    table_->look_up(batch_keys_, {.items = count});
    // The keys are distinct, so their rows are in their order.
    items_.write(first, count, table_->item_rows({.items = count}).master.rows(count));
  }
}

std::vector<float> ItemIndex::unpadded(const std::vector<float>& rows) const {
  std::vector<float> values;
  for (auto row = rows.begin(); row != rows.end(); row += items_.view().width) {
    values.insert(values.end(), row, row + model_.config().width);
  }
  return values;
}

}  // namespace hastu::infer
