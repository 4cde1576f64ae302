#include "infer/score/item_index.h"

#include <algorithm>

#include "core/build_switches.h"
#include "core/error.h"
#include "core/host_memory.h"
#include "core/structs.h"
#include "data/log/id_key.h"
#include "ops/loss/softmax_loss.h"
#include "ops/norm/l2_norm.h"

namespace hastu::infer {
namespace {

constexpr int kItemsAtOnce = 1 << 15;  // from a dynamic table

// The CPU keeps a small catalogue's scores in its caches, and has many users share the packing of a
// large one.
int64_t users_in_a_chunk(const Device& device, int64_t items) {
  if (device.is_cuda()) return (1 << 26) / items;
  return std::max((1 << 18) / items, std::min<int64_t>(256, (1 << 24) / items));
}

int32_t checked_size(const model::Model& model, const data::IdMap& items) {
  if (model.config().ranking) throw InputError("a ranking model cannot search the catalogue");
  const int32_t size = model.config().schema.item().values;
  if (model.config().schema.item().is_dynamic() ? items.size() == size : items.size() <= size)
    return size;
  throw InputError("the model has {} items, but got the IDs of {}", size, items.size());
}

float dot(const float* one, const float* other, int64_t width) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int64_t column = 0; column < width; ++column) sum += one[column] * other[column];
  return sum;
}

}  // namespace

Scores best_of(std::span<ops::ScoredItem> all, int top) {
  const auto best = all.first(std::min<size_t>(top, all.size()));
  std::ranges::nth_element(all, best.end(), std::greater<>(), &ops::ScoredItem::order);
  std::ranges::sort(best, std::greater<>(), &ops::ScoredItem::order);
  Scores result;
  result.items.reserve(best.size());
  result.values.reserve(best.size());
  for (const ops::ScoredItem scored : best) {
    if (scored.order == 0 || scored.score() == ops::kRemovedScore) break;
    result.items.push_back(scored.item());
    result.values.push_back(scored.score());
  }
  return result;
}

ItemIndex::ItemIndex(Arena& arena, const model::Model& model, const data::IdMap& items,
                     Limits limits)
    : model_(model),
      device_(arena.device()),
      size_(checked_size(model, items)),
      sets_(device_, size_) {
  const model::Feature& item = model.config().schema.item();
  const Shape shape{ops::catalogue_rows(size_), model::padded(model.config().width)};
  if (item.is_dynamic() || device_.is_cuda()) {
    vectors_ = arena.zeros(device_.activation_type(), shape);
  } else {
    vectors_ = model.dense_table(item).master;
    inverse_lengths_.resize(size_);
  }
  if (item.is_dynamic()) {
    table_.emplace(arena, model, model::KeyCounts{.items = std::min(size_, kItemsAtOnce)},
                   model::Use::kInference);
    batch_keys_ = table_->allocate_keys(arena);
    keys_ = copy_to_device<int64_t>(arena, data::keys_of(items));
  }

  const int64_t chunk = std::clamp<int64_t>(users_in_a_chunk(device_, shape[0]), 1, limits.users);
  users_ = arena.zeros(vectors_.dtype(), {limits.users, shape[1]});
  scores_ = arena.zeros(DType::kF32, {chunk, shape[0]});
  if (device_.is_cuda()) device_priors_ = arena.zeros(DType::kF32, {shape[0]});
  selected_ = allocate_structs<ops::ScoredItem>(arena, chunk * std::min(size_, limits.top));
  if (limits.pairs > 0) pair_scores_ = allocate_host(device_, limits.pairs * sizeof(float));
  if constexpr (kWithCuda) {
    if (!device_.is_cuda() || limits.top == 0) return;
    partial_ =
        allocate_structs<ops::ScoredItem>(arena, gpu::partial_entries(device_, limits.users));
    fused_ = allocate_host(device_, sizeof(ops::ScoredItem) * limits.users * gpu::kMostFusedTop);
  }
}

void ItemIndex::refresh(int32_t first, int32_t count) {
  if (table_) return refresh_from_table(first, first + count);
  if (inverse_lengths_.empty()) {
    return ops::l2_normalize(
        device_, model_.dense_table(model_.config().schema.item()).master.slice(0, first, count),
        vectors_.slice(0, first, count));
  }
  const int64_t width = vectors_.size(1);
#pragma omp parallel for if (count > 1 << 12)
  for (int32_t item = first; item < first + count; ++item) {
    const float* row = vectors_.data<float>() + item * width;
    inverse_lengths_[item] = ops::detail::inverse_length(dot(row, row, width));
  }
}

void ItemIndex::set_priors(std::vector<float> priors) {
  priors_ = std::move(priors);
  if (device_.is_cuda() && !priors_.empty()) upload(device_, priors_, device_priors_.rows(size_));
}

// A batch of items alone: the other tables' counts of keys stay zero.
void ItemIndex::refresh_from_table(int32_t begin, int32_t end) {
  ops::FeaturePlace place{};
  table_->place_keys(model_.config().schema.item(), place);
  for (int32_t first = begin; first < end; first += kItemsAtOnce) {
    const int32_t count = std::min(kItemsAtOnce, end - first);
    device_.copy(batch_keys_.keys + place.first_key, keys_ + first, count * sizeof(int64_t));
    device_.copy(batch_keys_.counts + place.span, &count, sizeof(count));
    table_->look_up(batch_keys_, {.items = count});
    // The keys are distinct, so their rows are in their order.
    ops::l2_normalize(device_, table_->item_rows({.items = count}).master.rows(count),
                      vectors_.slice(0, first, count));
  }
}

Tensor ItemIndex::users_of(const Tensor& rows, const int32_t* predicting_rows,
                           int64_t count) const {
  const Tensor users = users_.rows(count);
  ops::l2_normalize(device_, rows, users, predicting_rows);
  users_are_items_ = false;
  return users;
}

Tensor ItemIndex::users_like(const int32_t* items, int64_t count) const {
  const Tensor users = users_of(vectors_, items, count);
  users_are_items_ = true;
  return users;
}

std::vector<float> ItemIndex::item_vectors(int32_t first, int32_t count) const {
  std::vector<float> values = read_vectors(vectors_.slice(0, first, count));
  for (size_t index = 0; !inverse_lengths_.empty() && index < values.size(); ++index) {
    values[index] *= inverse_lengths_[first + index / model_.config().width];
  }
  return values;
}

std::vector<float> ItemIndex::read_vectors(const Tensor& vectors) const {
  const std::vector<float> padded = download_floats(device_, vectors);
  std::vector<float> values;
  for (auto row = padded.begin(); row != padded.end(); row += vectors.size(1)) {
    values.insert(values.end(), row, row + model_.config().width);
  }
  return values;
}

void ItemIndex::select(const Tensor& scores, int top, std::vector<Scores>& results) const {
  ops::select_top_k(device_, scores, top, selected_.data<ops::ScoredItem>());
  auto best = download<ops::ScoredItem>(device_, selected_.rows(scores.size(0) * top));
  for (auto row = best.begin(); row != best.end(); row += top) {
    results.push_back(best_of({row, row + top}, top));
  }
}

Tensor ItemIndex::score_all(const Tensor& users, Exclusions exclusions) const {
  const Tensor padded_scores = scores_.rows(users.size(0));
  model_.gemm()({.a = users,
                 .b = vectors_,
                 .transpose_b = true,
                 .out = padded_scores,
                 .bias = adds_priors() ? device_priors_ : Tensor()});
  const Tensor scores = padded_scores.slice(1, 0, size_);
  for (int64_t user = 0; !device_.is_cuda() && user < users.size(0); ++user) {
    float* row = scores.data<float>() + user * scores.stride(0);
    std::ranges::transform(inverse_lengths_, std::span(row, size_), row, std::multiplies());
    if (adds_priors()) std::ranges::transform(priors_, std::span(row, size_), row, std::plus());
  }
  ops::remove_items(device_, scores, exclusions.items, exclusions.runs);
  if (exclusions.allowed == nullptr) return scores;
  const Forbid forbid{scores.data<float>(), scores.stride(0), size_, exclusions.allowed};
  if constexpr (kWithCuda) {
    if (device_.is_cuda()) gpu::remove_forbidden(device_, forbid, scores.elements());
  }
  for (int64_t user = 0; !device_.is_cuda() && user < users.size(0); ++user) {
    for (int32_t item = 0; exclusions.allowed[user] != nullptr && item < size_; ++item)
      forbid(user * size_ + item);
  }
  return scores;
}

void ItemIndex::queue_fused([[maybe_unused]] const Tensor& users,
                            [[maybe_unused]] const int32_t* tops,
                            [[maybe_unused]] Exclusions exclusions) const {
  if constexpr (kWithCuda) {
    gpu::search(device_, {.users = users,
                          .catalogue = vectors_,
                          .items = size_,
                          .priors = adds_priors() ? device_priors_.data<float>() : nullptr,
                          .tops = tops,
                          .exclusions = exclusions.runs,
                          .excluded = exclusions.items,
                          .allowed = exclusions.allowed,
                          .partial = partial_.data<ops::ScoredItem>(),
                          .best = static_cast<ops::ScoredItem*>(fused_.get())});
  }
}

Scores ItemIndex::fused_result(size_t user, int top) const {
  auto* best = static_cast<ops::ScoredItem*>(fused_.get()) + user * gpu::kMostFusedTop;
  return best_of({best, best + top}, top);
}

void ItemIndex::queue_pairs(const Tensor& users, const Pair* pairs, int64_t count) const {
  auto* scores = static_cast<float*>(pair_scores_.get());
  if constexpr (kWithCuda) {
    if (device_.is_cuda()) return gpu::score_pairs(device_, users, vectors_, pairs, count, scores);
  }
  const int64_t width = users.size(1);
  for (const auto [user, item] : std::span(pairs, count)) {
    *scores++ = item < 0 ? kUnknownItemScore
                         : dot(users.data<float>() + user * width,
                               vectors_.data<float>() + item * width, width) *
                               (inverse_lengths_.empty() ? 1 : inverse_lengths_[item]);
  }
}

float ItemIndex::pair_score(int64_t index, int32_t item) const {
  const float cosine = static_cast<const float*>(pair_scores_.get())[index];
  return item < 0 || !adds_priors() ? cosine : cosine + priors_[item];
}

}  // namespace hastu::infer
