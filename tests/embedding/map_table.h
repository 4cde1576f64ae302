// The rules of docs/embeddings.md, written plainly over std::map and in double precision.
#pragma once

#include <map>
#include <vector>

#include "embedding/table.h"

namespace hastu::test {

class MapTable {
 public:
  explicit MapTable(const embedding::TableConfig& config) : config_(config) {}

  std::vector<float> look_up(const std::vector<int64_t>& keys, embedding::Access access);
  void update(const std::vector<int64_t>& keys, const std::vector<float>& gradients,
              const ops::UpdateControl& control);
  embedding::Snapshot snapshot() const;

 private:
  struct Entry {
    int64_t frequency = 0, last_use = 0;
    std::vector<double> row, first, second;
    double square_sum = 0;
  };
  using Entries = std::map<int64_t, Entry>;

  bool make_room(Entries& entries, int64_t capacity, bool by_frequency) const;
  void observe(const std::vector<int64_t>& keys);
  void apply(Entry& entry, const std::vector<double>& gradient, double rate) const;

  embedding::TableConfig config_;
  Entries rows_, counters_;
  embedding::Snapshot totals_;
};

}  // namespace hastu::test
