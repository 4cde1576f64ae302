// A table that is driven with values in host memory.
#pragma once

#include <optional>
#include <vector>

#include "embedding/table.h"

namespace hastu::test {

using KeyVector = std::vector<int64_t>;

class TableRig {
 public:
  static constexpr int64_t kUsualKeys = 1024;

  // All rows are on the device unless `device_rows` is given.
  TableRig(const Device& device, const embedding::TableConfig& config,
           std::optional<int64_t> device_rows = std::nullopt, int64_t most_keys = kUsualKeys);

  embedding::Table& table() { return table_; }
  embedding::Found& found() { return found_; }

  // The row of each occurrence.
  std::vector<float> look_up(const KeyVector& keys,
                             embedding::Access access = embedding::Access::kTraining);
  // Of the last look-up, with a gradient for each occurrence.
  void update(const std::vector<float>& gradients, const ops::UpdateControl& control = {0.5F});
  // Both, with gradients that are a function of `seed`.
  std::vector<float> train(const KeyVector& keys, uint64_t seed = 1);
  void prefetch(const KeyVector& keys);

  Tensor upload_keys(const KeyVector& keys);
  const ops::UpdateControl* upload_control(const ops::UpdateControl& control);
  Tensor upload_rows(const std::vector<float>& values);

 private:
  Arena arena_;
  embedding::Table table_;
  embedding::Found found_;
  Tensor keys_, rows_, control_;
};

KeyVector key_range(int64_t first, int64_t count);
// Among `kinds` keys, with low ones the most frequent.
KeyVector skewed_keys(int64_t count, int64_t kinds, uint64_t seed);
// With all the bits of a float, so that the order of a sum shows.
std::vector<float> gradient_values(size_t count, uint64_t seed);

}  // namespace hastu::test
