#include "model/batch_table.h"

#include <algorithm>

#include "ops/floating.h"
#include "ops/loss/softmax_loss.h"

namespace hastu::model {
namespace {

Tensor slice_of(const Tensor& rows, int64_t first, int64_t count) {
  return rows.present() ? rows.slice(0, first, count) : rows;
}

int keys_in(KeyCounts counts, Scope scope) {
  const int keys = scope == Scope::kItem    ? counts.items
                   : scope == Scope::kEvent ? counts.events
                                            : counts.users;
  return std::max(keys, 1);
}

}  // namespace

BatchTable::BatchTable(Arena& arena, const Model& model, KeyCounts limits, Use use,
                       const int64_t* catalogue)
    : model_(model), use_(use), catalogue_(catalogue) {
  const std::vector<Feature>& features = model.config().schema.features;
  int64_t user_rows = 0;
  for (const Scope scope : {Scope::kUser, Scope::kEvent, Scope::kItem}) {
    for (const Feature& feature : features) {
      if (feature.scope != scope || !feature.is_dynamic()) continue;
      if (find_span(feature.table.name) == nullptr) add_span(arena, feature, limits);
    }
    if (scope == Scope::kUser) user_rows = row_count_;
  }
  if (spans_.empty()) return;
  values_ = arena.zeros(DType::kF32, {row_count_, padded(model.config().width)});
  if (use == Use::kTraining) gradient_ = arena.zeros(DType::kF32, values_.shape());
  users_ = make_part(arena, 0, user_rows, model.context_projection());
  events_ = make_part(arena, user_rows, row_count_ - user_rows, model.item_projection());
}

void BatchTable::add_span(Arena& arena, const Feature& feature, KeyCounts limits) {
  int sharers = 0;
  int64_t values = use_ == Use::kInference ? 1 : 0;  // for all that are unknown
  for (const Feature& other : model_.config().schema.features) {
    if (!other.is_dynamic() || other.table.name != feature.table.name) continue;
    ++sharers;
    values += other.values;
  }
  const bool of_items = feature.scope == Scope::kItem;
  const int keys =
      of_items && catalogue_ != nullptr ? feature.values : sharers * keys_in(limits, feature.scope);
  embedding::Table& table = model_.table(feature.table.name);
  Span& span = spans_.emplace_back(Span{
      .name = feature.table.name,
      .scope = feature.scope,
      .sharers = sharers,
      .first_key = key_count_,
      .first_row = row_count_,
      .most_rows = static_cast<int32_t>(std::min<int64_t>(keys, values)),
      .found = embedding::Found(arena, table.config(), keys),
  });
  if (model_.mesh() != nullptr) {
    span.sharded.emplace(arena, *model_.mesh(), table, keys, padded(table.config().width));
  }
  key_count_ += takes_catalogue(span) ? 0 : keys;
  row_count_ += of_items ? ops::catalogue_rows(span.most_rows) : span.most_rows;
}

BatchTable::Part BatchTable::make_part(Arena& arena, int64_t first_row, int64_t rows,
                                       const MlpConfig& projection) const {
  if (projection.inputs == 0 || rows == 0) {
    return {first_row, slice_of(values_, first_row, rows), slice_of(gradient_, first_row, rows)};
  }
  const Shape shape{rows, padded(projection.inputs)};
  return {first_row, arena.zeros(DType::kF32, shape),
          use_ == Use::kTraining ? arena.zeros(DType::kF32, shape) : Tensor(),
          Mlp(arena, model_.gemm(), model_.parameters(), projection, rows, use_)};
}

ops::BatchKeys BatchTable::allocate_keys(Arena& arena) const {
  if (spans_.empty()) return {};
  return {.keys = arena.zeros(DType::kI64, {key_count_}).data<int64_t>(),
          .counts = arena.zeros(DType::kI32, {span_count()}).data<int32_t>()};
}

void BatchTable::place_keys(const Feature& feature, ops::FeaturePlace& place) const {
  const Span& span = *find_span(feature.table.name);
  if (takes_catalogue(span)) return;
  place.span = static_cast<int32_t>(&span - spans_.data());
  place.first_key = span.first_key;
  place.sharers = span.sharers;
  for (const Feature& earlier : model_.config().schema.features) {
    if (earlier.name == feature.name && earlier.scope == feature.scope) break;
    if (earlier.is_dynamic() && earlier.table.name == span.name) ++place.sharer;
  }
}

ops::FeatureRows BatchTable::rows_of(const Feature& feature) const {
  const Span& span = *find_span(feature.table.name);
  return {.values = slice_of(values_, span.first_row, span.most_rows).data<float>(),
          .gradients = slice_of(gradient_, span.first_row, span.most_rows).data<float>(),
          .numbers = takes_catalogue(span) ? nullptr : span.found.numbers()};
}

void BatchTable::prefetch(const ops::BatchKeys& keys, KeyCounts counts) const {
  for (const Span& span : spans_) model_.table(span.name).prefetch(keys_of(span, keys, counts));
}

// Rows past a table's distinct keys keep old values, which nothing reads but the MLPs.
void BatchTable::look_up(const ops::BatchKeys& keys, KeyCounts counts) {
  if (spans_.empty()) return;
  const Device& device = model_.device();
  for (Span& span : spans_) {
    const Tensor rows = table_rows(span, counts, &Part::values);
    if (span.sharded) {
      span.sharded->look_up(keys_of(span, keys, counts), access(), span.found, rows);
    } else {
      embedding::Table& table = model_.table(span.name);
      table.find(keys_of(span, keys, counts), access(), span.found);
      table.read_distinct(span.found, rows);
    }
  }
  for (const Part* part : {&users_, &events_}) {
    if (!part->projection) continue;
    const int64_t rows = rows_in_use(*part, counts);
    ops::convert(device, part->values.rows(rows), part->projection->input(rows));
    part->projection->forward(values_.slice(0, part->first_row, rows));
  }
  if (use_ == Use::kTraining) {
    device.zero(gradient_.rows(events_.first_row + rows_in_use(events_, counts)));
  }
}

// A softmax is planned for one size of catalogue, so training for retrieval keeps to the largest.
int32_t BatchTable::most_items(KeyCounts counts) const {
  const bool fixed = use_ == Use::kTraining && !model_.config().ranking;
  return std::min(spans_.back().most_rows, fixed ? INT32_MAX : keys_in(counts, Scope::kItem));
}

Parameter BatchTable::item_rows(KeyCounts counts) const {
  const int64_t first = spans_.back().first_row;
  const int64_t rows = ops::catalogue_rows(most_items(counts));
  return {.master = slice_of(values_, first, rows), .gradient = slice_of(gradient_, first, rows)};
}

void BatchTable::backward(KeyCounts counts, int32_t* overflowed) const {
  if (spans_.empty()) return;
  for (const Part* part : {&users_, &events_}) {
    const int64_t rows = rows_in_use(*part, counts);
    const Tensor gradient = part->gradient.rows(rows);
    if (part->projection) {
      part->projection->backward(gradient_.slice(0, part->first_row, rows), gradient);
    }
    if (overflowed != nullptr) ops::flag_non_finite(model_.device(), gradient, overflowed);
  }
}

void BatchTable::update(KeyCounts counts, const ops::UpdateControl* control) {
  for (Span& span : spans_) {
    const Tensor gradient = table_rows(span, counts, &Part::gradient);
    if (span.sharded) {
      span.sharded->update(gradient, control);
    } else {
      model_.table(span.name).update_distinct(span.found, gradient, control);
    }
  }
}

void BatchTable::stand_by() {
  for (Span& span : spans_) span.sharded->stand_by(access());
}

void BatchTable::stand_by_for_update(const ops::UpdateControl* control) {
  for (Span& span : spans_) span.sharded->update({}, control);
}

const BatchTable::Span* BatchTable::find_span(const std::string& name) const {
  const auto found = std::ranges::find(spans_, name, &Span::name);
  return found == spans_.end() ? nullptr : &*found;
}

bool BatchTable::takes_catalogue(const Span& span) const {
  return catalogue_ != nullptr && span.scope == Scope::kItem;
}

embedding::Access BatchTable::access() const {
  return use_ == Use::kTraining ? embedding::Access::kTraining : embedding::Access::kEvaluation;
}

embedding::Keys BatchTable::keys_of(const Span& span, const ops::BatchKeys& keys,
                                    KeyCounts counts) const {
  if (takes_catalogue(span)) {
    return {Tensor(const_cast<int64_t*>(catalogue_), DType::kI64, {span.most_rows})};
  }
  const int64_t most = int64_t{span.sharers} * keys_in(counts, span.scope);
  return {Tensor(keys.keys + span.first_key, DType::kI64, {most}),
          keys.counts + (&span - spans_.data())};
}

// Only the items' rows, which come last, are fewer in a smaller batch.
int64_t BatchTable::rows_in_use(const Part& part, KeyCounts counts) const {
  if (&part == &users_ || spans_.back().scope != Scope::kItem) return part.values.size(0);
  return spans_.back().first_row - part.first_row + ops::catalogue_rows(most_items(counts));
}

Tensor BatchTable::table_rows(const Span& span, KeyCounts counts, Tensor Part::*which) const {
  const Part& part = span.scope == Scope::kUser ? users_ : events_;
  return (part.*which)
      .slice(0, span.first_row - part.first_row,
             span.scope == Scope::kItem ? most_items(counts) : span.most_rows);
}

}  // namespace hastu::model
