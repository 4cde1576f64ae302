#include "embedding/map_table.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "embedding/kernels/directory.h"

namespace hastu::test {

using embedding::Optimizer;

bool MapTable::make_room(Entries& entries, int64_t capacity, bool by_frequency) const {
  if (std::ssize(entries) < capacity) return true;
  const auto victim = std::ranges::min_element(entries, {}, [&](const auto& pair) {
    const auto& [key, entry] = pair;
    return std::tuple(entry.last_use == totals_.batches, by_frequency ? entry.frequency : 0,
                      entry.last_use, embedding::hash_of(key));
  });
  if (victim->second.last_use == totals_.batches) return false;
  entries.erase(victim);
  return true;
}

void MapTable::observe(const std::vector<int64_t>& keys) {
  const int64_t now = ++totals_.batches;
  std::vector<int64_t> absent;
  std::map<int64_t, int64_t> occurrences;
  for (const int64_t key : keys) {
    if (++occurrences[key] == 1 && !rows_.contains(key)) absent.push_back(key);
    Entries& entries = rows_.contains(key) ? rows_ : counters_;
    if (!entries.contains(key)) continue;
    ++entries[key].frequency;
    entries[key].last_use = now;
  }
  for (const int64_t key : absent) {
    if (config_.admission_threshold > 1 && !counters_.contains(key) &&
        make_room(counters_, config_.counter_capacity.value(), false)) {
      counters_[key] = {occurrences[key], now};
    }
    const int64_t seen = counters_.contains(key) ? counters_[key].frequency : occurrences[key];
    if (seen < config_.admission_threshold) continue;
    const bool full = std::ssize(rows_) == config_.capacity;
    if (!make_room(rows_, config_.capacity, config_.eviction == embedding::Eviction::kLfu)) {
      ++totals_.overflowed;
      continue;
    }
    ++totals_.inserted;
    if (full) ++totals_.evicted;
    if (counters_.contains(key)) counters_[key].frequency = 0;
    const std::vector<double> zeros(config_.width);
    Entry& entry = rows_[key] = {seen, now, zeros, zeros, zeros};
    const RandomKey draws = RandomKey(config_.seed).child(key);
    for (int column = 0; column < config_.width; ++column) {
      entry.row[column] = (2.0 * draws.uniform(column) - 1) * config_.initial_bound;
    }
  }
}

std::vector<float> MapTable::look_up(const std::vector<int64_t>& keys, embedding::Access access) {
  if (access == embedding::Access::kTraining) observe(keys);
  std::vector<float> rows(keys.size() * config_.width);
  for (size_t index = 0; index < keys.size(); ++index) {
    if (rows_.contains(keys[index])) {
      std::ranges::copy(rows_[keys[index]].row, &rows[index * config_.width]);
    }
  }
  return rows;
}

void MapTable::apply(Entry& entry, const std::vector<double>& gradient, double rate) const {
  const double beta1 = config_.beta1;
  const double beta2 = config_.beta2;
  for (const double value : gradient) entry.square_sum += value * value / config_.width;
  for (int column = 0; column < config_.width; ++column) {
    double direction = gradient[column];
    entry.first[column] = beta1 * entry.first[column] + (1 - beta1) * direction;
    entry.second[column] = beta2 * entry.second[column] + (1 - beta2) * direction * direction;
    if (config_.optimizer == Optimizer::kAdam) {
      const double mean = entry.first[column] / (1 - std::pow(beta1, totals_.steps));
      const double square = entry.second[column] / (1 - std::pow(beta2, totals_.steps));
      direction = mean / (std::sqrt(square) + config_.epsilon);
    } else if (config_.optimizer == Optimizer::kRowwiseAdagrad) {
      direction /= std::sqrt(entry.square_sum) + config_.epsilon;
    }
    entry.row[column] -= rate * direction;
  }
}

void MapTable::update(const std::vector<int64_t>& keys, const std::vector<float>& gradients,
                      const ops::UpdateControl& control) {
  if (control.skipped != 0) return;
  ++totals_.steps;
  std::map<int64_t, std::vector<double>> sums;
  for (size_t index = 0; index < gradients.size(); ++index) {
    std::vector<double>& sum = sums[keys[index / config_.width]];
    sum.resize(config_.width);
    sum[index % config_.width] += double{gradients[index]} * control.gradient_scale;
  }
  for (const auto& [key, sum] : sums) {
    if (rows_.contains(key)) apply(rows_[key], sum, control.learning_rate);
  }
}

embedding::Snapshot MapTable::snapshot() const {
  embedding::Snapshot result = totals_;
  const auto append = [](std::vector<float>& list, const std::vector<double>& values) {
    list.insert(list.end(), values.begin(), values.end());
  };
  for (const auto& [key, entry] : rows_) {
    result.keys.push_back(key);
    result.frequencies.push_back(entry.frequency);
    result.last_uses.push_back(entry.last_use);
    append(result.rows, entry.row);
    if (config_.optimizer == Optimizer::kAdam) {
      append(result.first_moments, entry.first);
      append(result.second_moments, entry.second);
    }
    if (config_.optimizer == Optimizer::kRowwiseAdagrad)
      append(result.square_sums, {entry.square_sum});
  }
  for (const auto& [key, entry] : counters_) {
    result.counter_keys.push_back(key);
    result.counter_frequencies.push_back(entry.frequency);
    result.counter_last_uses.push_back(entry.last_use);
  }
  return result;
}

}  // namespace hastu::test
