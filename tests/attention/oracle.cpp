#include "attention/oracle.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <mutex>

namespace hastu::test {
namespace {

using Sums = std::vector<double>;

constexpr int kQueriesPerTask = 32;

// To the nearest number with as many significant bits as the precision has.
double rounded(double value, Precision precision) {
  if (precision == Precision::kFp64) return value;
  const int dropped = precision == Precision::kBf16 ? 45 : 42;
  const auto bits = std::bit_cast<uint64_t>(value);
  const uint64_t half = (uint64_t{1} << (dropped - 1)) - 1 + (bits >> dropped & 1);
  return std::bit_cast<double>((bits + half) >> dropped << dropped);
}

float stored(double value, Precision precision) {
  const bool subnormal = precision == Precision::kFp16 && std::abs(value) < 0x1p-14;
  return static_cast<float>(subnormal ? std::rint(value * 0x1p24) * 0x1p-24
                                      : rounded(value, precision));
}

std::vector<float> stored(const Sums& sums, Precision precision) {
  std::vector<float> values(sums.size());
#pragma omp parallel for if (sums.size() > 1 << 18)
  for (size_t index = 0; index < sums.size(); ++index)
    values[index] = stored(sums[index], precision);
  return values;
}

void add(double* sums, const double* values, size_t count) {
#pragma omp simd
  for (size_t index = 0; index < count; ++index) sums[index] += values[index];
}

size_t bucket_of(int64_t gap, size_t buckets) {
  const double seconds = std::max(std::abs(static_cast<double>(gap)), 1.0);
  return std::min(static_cast<size_t>(std::log(seconds) / 0.301), buckets - 1);
}

// A few queries of one head of one sequence.
struct Task {
  int sequence, head, first_query;
};

// What one task, or all of them, add to. A task's rows are those of its own head and sequence.
struct Totals {
  Sums out, dq, dk, dv, dposition, dtime, dbias;
};

class Oracle {
 public:
  Oracle(const Batch& batch, Precision precision)
      : batch_(batch), precision_(precision), locks_(size_t{1} * batch.sequences() * batch.heads) {}

  Results run();

 private:
  double round(double value) const { return rounded(value, precision_); }
  size_t start_of(size_t row, int head) const {
    return (row * batch_.heads + head) * batch_.head_dim;
  }
  size_t key_start_of(size_t row, int head) const {
    return (row * batch_.key_heads + batch_.key_head(head)) * batch_.head_dim;
  }
  void add_pair(const Task& task, int query, int key, Totals& own);
  void run_task(const Task& task, Totals& own);

  const Batch& batch_;
  Precision precision_;
  Totals totals_;
  std::vector<std::mutex> locks_;  // of each head's dk and dv
};

void Oracle::add_pair(const Task& task, int query, int key, Totals& own) {
  const Batch& batch = batch_;
  const int64_t dim = batch.head_dim;
  const int position = batch.position_of(task.sequence, query);
  const size_t query_row = batch.query_offsets[task.sequence] + query;
  const size_t key_row = batch.key_offsets[task.sequence] + key;
  const float* q = &batch.q[start_of(query_row, task.head)];
  const float* dout = &batch.dout[start_of(query_row, task.head)];
  const float* k = &batch.k[key_start_of(key_row, task.head)];
  const float* v = &batch.v[key_start_of(key_row, task.head)];

  double q_dot_k = 0;
  double dout_dot_v = 0;
#pragma omp simd reduction(+ : q_dot_k, dout_dot_v)
  for (int64_t index = 0; index < dim; ++index) {
    q_dot_k += static_cast<double>(q[index]) * k[index];
    dout_dot_v += static_cast<double>(dout[index]) * v[index];
  }

  double bias = 0;
  const int reach = batch.position_reach;
  const int distance = reach + std::clamp(key - position, -reach, reach);
  size_t bucket = 0;
  size_t dense = 0;
  if (reach > 0) bias += batch.position_table[distance];
  if (batch.time_buckets > 0) {
    bucket = bucket_of(int64_t{batch.query_times[query_row]} - batch.key_times[key_row],
                       batch.time_buckets);
    bias += batch.time_table[bucket];
  }
  if (batch.dense_bias.planes > 0) {
    dense = batch.bias_index(task.sequence, task.head, position, key);
    bias += batch.bias_planes[dense];
  }

  const double x = round(batch.alpha * round(round(q_dot_k) + round(bias)));
  const double sigmoid = 1 / (1 + std::exp(-x));
  const double weight = round(round(x * sigmoid) / batch.divisor);
  const double dsilu = round(round(dout_dot_v) / batch.divisor);
  const double dscore = round(batch.alpha * round(dsilu * sigmoid * (1 + x * (1 - sigmoid))));

  double* out = &own.out[(query - task.first_query) * dim];
  double* dq = &own.dq[(query - task.first_query) * dim];
  double* dk = &own.dk[key * dim];
  double* dv = &own.dv[key * dim];
#pragma omp simd
  for (int64_t index = 0; index < dim; ++index) {
    out[index] += weight * v[index];
    dv[index] += weight * dout[index];
    dq[index] += dscore * k[index];
    dk[index] += dscore * q[index];
  }
  if (reach > 0) own.dposition[distance] += dscore;
  if (batch.time_buckets > 0) own.dtime[bucket] += dscore;
  if (!totals_.dbias.empty()) {
#pragma omp atomic
    totals_.dbias[dense] += dscore;
  }
}

void Oracle::run_task(const Task& task, Totals& own) {
  const int64_t dim = batch_.head_dim;
  const int keys = batch_.key_lengths[task.sequence];
  const int queries = batch_.query_lengths[task.sequence];
  const int end = std::min(task.first_query + kQueriesPerTask, queries);
  for (Sums* sums : {&own.out, &own.dq}) sums->assign((end - task.first_query) * dim, 0);
  for (Sums* sums : {&own.dk, &own.dv}) sums->assign(keys * dim, 0);

  const BatchMask mask(batch_, task.sequence);
  for (int key = 0; key < keys; ++key) {
    for (int query = task.first_query; query < end; ++query) {
      if (mask.sees(batch_.position_of(task.sequence, query), key)) add_pair(task, query, key, own);
    }
  }

  const size_t first_query = batch_.query_offsets[task.sequence] + task.first_query;
  for (int64_t row = 0; row < end - task.first_query; ++row) {
    add(&totals_.out[start_of(first_query + row, task.head)], &own.out[row * dim], dim);
    add(&totals_.dq[start_of(first_query + row, task.head)], &own.dq[row * dim], dim);
  }
  const std::scoped_lock lock(locks_[task.sequence * batch_.heads + batch_.key_head(task.head)]);
  const size_t first_key = batch_.key_offsets[task.sequence];
  for (int64_t row = 0; row < keys; ++row) {
    add(&totals_.dk[key_start_of(first_key + row, task.head)], &own.dk[row * dim], dim);
    add(&totals_.dv[key_start_of(first_key + row, task.head)], &own.dv[row * dim], dim);
  }
}

Results Oracle::run() {
  const Batch& batch = batch_;
  totals_ = {Sums(batch.q.size()),
             Sums(batch.q.size()),
             Sums(batch.k.size()),
             Sums(batch.k.size()),
             Sums(batch.position_table.size()),
             Sums(batch.time_table.size()),
             Sums(batch.dense_bias.gradient ? batch.bias_planes.size() : 0)};
  std::vector<Task> tasks;
  for (int sequence = 0; sequence < batch.sequences(); ++sequence) {
    for (int query = 0; query < batch.query_lengths[sequence]; query += kQueriesPerTask) {
      for (int head = 0; head < batch.heads; ++head) tasks.push_back({sequence, head, query});
    }
  }
#pragma omp parallel
  {
    Totals own{.dposition = Sums(batch.position_table.size()),
               .dtime = Sums(batch.time_table.size())};
#pragma omp for schedule(dynamic) nowait
    for (const Task& task : tasks) run_task(task, own);
#pragma omp critical
    {
      add(totals_.dposition.data(), own.dposition.data(), own.dposition.size());
      add(totals_.dtime.data(), own.dtime.data(), own.dtime.size());
    }
  }

  const auto result = [&](const Sums& sums) { return stored(sums, precision_); };
  if (batch.page_size > 0) return {.out = result(totals_.out)};
  return {result(totals_.out),  result(totals_.dq),        result(totals_.dk),
          result(totals_.dv),   result(totals_.dposition), result(totals_.dtime),
          result(totals_.dbias)};
}

}  // namespace

bool PlainMask::sees(int position, int key) const {
  const int history = keys - targets;
  if (position < contexts && key < history) return true;
  const bool global = (global_keys >= 0 && key < std::max(global_keys, contexts)) ||
                      position >= history - std::max(global_queries, 0);
  if (window_left >= 0 && position - key > window_left && !global) return false;
  if (window_right >= 0 && key - position > window_right) return false;
  return key < history ||
         (key - history) / target_group_size == (position - history) / target_group_size;
}

BatchMask::BatchMask(const Batch& batch, int sequence)
    : batch_(batch),
      sequence_(sequence),
      plain_{.window_left = batch.window_left,
             .window_right = batch.window_right,
             .keys = batch.key_lengths[sequence],
             .contexts = batch.contexts.empty() ? 0 : batch.contexts[sequence],
             .targets = batch.targets.empty() ? 0 : batch.targets[sequence],
             .target_group_size = batch.target_group_size,
             .global_keys = batch.global_keys,
             .global_queries = batch.global_queries} {}

bool BatchMask::sees(int position, int key) const {
  const int query = position - batch_.position_of(sequence_, 0);  // where the step is 1
  if (query < 0 || position >= plain_.keys || key >= plain_.keys) return false;
  if (batch_.interval_bounds == 0) return plain_.sees(position, key);

  const int row = batch_.query_offsets[sequence_] + query;
  const auto bound = [&](int index) {
    return batch_.key_intervals[index * batch_.interval_columns() + row];
  };
  bool seen = key < bound(0);
  for (int index = 1; index < batch_.interval_bounds; index += 2) {
    seen = seen || (bound(index) <= key && key < bound(index + 1));
  }
  return seen;
}

Results oracle(const Batch& batch, Precision precision) {
  return Oracle(batch, precision).run();
}

}  // namespace hastu::test
