#include "embedding/rig.h"

#include <cmath>
#include <limits>
#include <numeric>

#include "core/random.h"

namespace hastu::test {

using embedding::Table;

TableRig::TableRig(const Device& device, const embedding::TableConfig& config,
                   std::optional<int64_t> device_rows, int64_t most_keys)
    : arena_(device),
      table_(device_rows ? Table(device, config, *device_rows) : Table(device, config)),
      found_(arena_, config, most_keys),
      keys_(arena_.zeros(DType::kI64, {most_keys})),
      rows_(arena_.zeros(DType::kF32, {most_keys, config.width})),
      control_(arena_.zeros(DType::kU8, {sizeof(ops::UpdateControl)})) {}

Tensor TableRig::upload_keys(const KeyVector& keys) {
  const Tensor values = keys_.rows(std::ssize(keys));
  upload(arena_.device(), keys, values);
  return values;
}

const ops::UpdateControl* TableRig::upload_control(const ops::UpdateControl& control) {
  upload(arena_.device(), std::vector{control}, control_);
  return control_.data<ops::UpdateControl>();
}

Tensor TableRig::upload_rows(const std::vector<float>& values) {
  const Tensor rows = rows_.rows(std::ssize(values) / rows_.size(1));
  upload(arena_.device(), values, rows);
  return rows;
}

std::vector<float> TableRig::look_up(const KeyVector& keys, embedding::Access access) {
  const Tensor rows = upload_rows(
      std::vector(keys.size() * rows_.size(1), std::numeric_limits<float>::quiet_NaN()));
  table_.find({upload_keys(keys)}, access, found_);
  table_.read(found_, rows);
  return download<float>(arena_.device(), rows);
}

void TableRig::update(const std::vector<float>& gradients, const ops::UpdateControl& control) {
  table_.update(found_, upload_rows(gradients), upload_control(control));
}

std::vector<float> TableRig::train(const KeyVector& keys, uint64_t seed) {
  std::vector<float> rows = look_up(keys);
  update(gradient_values(rows.size(), seed));
  return rows;
}

void TableRig::prefetch(const KeyVector& keys) {
  table_.prefetch({upload_keys(keys)});
}

KeyVector key_range(int64_t first, int64_t count) {
  KeyVector keys(count);
  std::iota(keys.begin(), keys.end(), first);
  return keys;
}

KeyVector skewed_keys(int64_t count, int64_t kinds, uint64_t seed) {
  KeyVector keys(count);
  for (int64_t index = 0; index < count; ++index) {
    keys[index] = static_cast<int64_t>(std::pow(kinds + 1.0, RandomKey(seed).uniform(index))) - 1;
  }
  return keys;
}

std::vector<float> gradient_values(size_t count, uint64_t seed) {
  std::vector<float> values(count);
  const RandomKey draws = RandomKey(seed).child(1);
  for (size_t index = 0; index < count; ++index) values[index] = (draws.uniform(index) - 0.5F) / 3;
  return values;
}

}  // namespace hastu::test
