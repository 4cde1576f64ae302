#include "bench/serve_timing.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ostream>

#include "bench/ceilings.h"
#include "core/error.h"
#include "core/json.h"
#include "core/stopwatch.h"
#include "infer/pass/predictor.h"

namespace hastu::bench {
namespace {

using infer::Predictor;
using infer::Query;
using infer::Scores;

constexpr int kItems = 10'000;
constexpr int kActions = 16;
constexpr int kWarmUps = 3;
constexpr size_t kMostTimings = 100;
constexpr double kMostSeconds = 2;        // after which no more timings are started
constexpr double kMostDifference = 0.05;  // of the largest logit: bf16's rounding, layer on layer
constexpr double kMostDifferenceInFp8 = 0.2;  // where that rounding can flip an e4m3 value

struct Result {
  int batch;
  double cached_ms, uncached_ms, floor_ms;
  double difference;
};

void check(const ServeShape& shape) {
  if (shape.history % 2 != 0 || shape.cached % 2 != 0) {
    throw InputError(
        "--history and --cached must be even, since an event is two tokens; got {} and {}",
        shape.history, shape.cached);
  }
  if (shape.cached < 0 || shape.cached > shape.history) {
    throw InputError(fmt::format("--cached must be from 0 to --history, which is {}; got {}",
                                 shape.history, shape.cached));
  }
}

embedding::Snapshot random_table(int keys, int width) {
  embedding::Snapshot table{.keys = std::vector<int64_t>(keys),
                            .rows = std::vector<float>(size_t{1} * keys * width)};
  std::iota(table.keys.begin(), table.keys.end(), 0);
  for (size_t index = 0; index < table.rows.size(); ++index) {
    table.rows[index] = 0.1F * (RandomKey(keys).uniform(index) - 0.5F);
  }
  return table;
}

// Each ID is its own key.
model::Vocabulary numbered_vocabulary() {
  model::Vocabulary vocabulary{{{"item", model::Scope::kItem}, {"action", model::Scope::kEvent}}};
  for (int id = 0; id < kItems; ++id) vocabulary.columns[0].ids.add(std::to_string(id));
  for (int id = 0; id < kActions; ++id) vocabulary.columns[1].ids.add(std::to_string(id));
  return vocabulary;
}

model::ModelConfig config_of(const ServeShape& shape, const model::Vocabulary& vocabulary) {
  model::Schema schema;
  for (const model::Column& column : vocabulary.columns) {
    schema.features.push_back({.name = column.name,
                               .scope = column.scope,
                               .storage = model::Storage::kDynamic,
                               .values = column.ids.size(),
                               .table = {column.name, {.capacity = column.ids.size()}}});
  }
  return {
      .schema = schema,
      .max_history = shape.history / 2,
      .positions = 8192,
      .divisor = shape.history + shape.candidates,
      .width = shape.width,
      .layers = shape.layers,
      .heads = shape.heads,
      .head_dim = shape.head_dim,
      .variant = model::Variant::kNvidia,
      .position_bias = false,
      .time_bias = model::TimeBias::kNone,
      .norm_epsilon = 1e-5F,
      .fp8 = shape.fp8,
      .ranking = model::RankingHead{.widths = {128, 10, 1}, .max_candidates = shape.candidates}};
}

std::vector<Query> queries_for(const ServeShape& shape, int batch) {
  std::vector<Query> queries(batch);
  for (int user = 0; user < batch; ++user) {
    const RandomKey key = RandomKey(batch).child(user);
    Query& query = queries[user];
    query.sequence = {.owner = std::to_string(user), .history = {.values = {{}, {}}}};
    for (int token = 0; token < shape.history; ++token) {
      query.sequence.history.values[token % 2].push_back(
          static_cast<int32_t>(key.below(token, token % 2 == 0 ? kItems : kActions)));
    }
    query.candidates.resize(shape.candidates);
    for (int index = 0; index < shape.candidates; ++index) {
      query.candidates[index] = static_cast<int32_t>(key.below(shape.history + index, kItems));
    }
  }
  return queries;
}

// Changes the token after the first `cached`, so that the cache cannot give the rest.
void make_stale(std::vector<Query>& queries, size_t cached) {
  for (Query& query : queries) {
    std::vector<int32_t>& items = query.sequence.history.values[0];
    if (cached / 2 < items.size()) items[cached / 2] ^= 1;
  }
}

double median_ms(Predictor& predictor, std::vector<Query>& queries, size_t cached) {
  predictor.run(queries);
  std::vector<double> seconds;
  for (int run = 0;
       seconds.size() < kMostTimings && std::reduce(seconds.begin(), seconds.end()) < kMostSeconds;
       ++run) {
    make_stale(queries, cached);
    predictor.cache().take_totals();
    const Stopwatch watch;
    predictor.run(queries);
    const double elapsed = watch.seconds();
    if (run >= kWarmUps || elapsed > kMostSeconds / 10) seconds.push_back(elapsed);
    if (const size_t reused = predictor.cache().take_totals().reused_tokens;
        reused != cached * queries.size()) {
      throw Error(fmt::format("the cache gave {} tokens, not {}", reused, cached * queries.size()));
    }
  }
  std::ranges::sort(seconds);
  return 1e3 * seconds[seconds.size() / 2];
}

// Between the logits of a run that reuses `cached` tokens and one that reuses none.
double relative_difference(Predictor& predictor, std::vector<Query>& queries, size_t cached) {
  make_stale(queries, cached);
  const std::vector<Scores> from_cache = predictor.run(queries);
  predictor.cache().clear();
  const std::vector<Scores> afresh = predictor.run(queries);
  double largest = 0;
  double difference = 0;
  for (size_t query = 0; query < queries.size(); ++query) {
    for (size_t index = 0; index < afresh[query].values.size(); ++index) {
      const double value = afresh[query].values[index];
      const double gap = std::abs(value - from_cache[query].values[index]);
      largest = std::max(largest, std::abs(value));
      difference = std::isnan(gap) ? INFINITY : std::max(difference, gap);
    }
  }
  return difference / largest;
}

// Of the layers, with the cache: their GEMMs, and reading their weights and the cache once.
Work work_of(const ServeShape& shape, int batch, size_t element_bytes) {
  const double inner = 1.0 * shape.heads * shape.head_dim;
  const double weights = 5 * inner * shape.width;
  const double fresh = shape.history - shape.cached;
  const double pairs =
      fresh * (shape.cached + (fresh + 1) / 2) + shape.candidates * (shape.history + 1.0);
  return {.flops =
              shape.layers * batch * (2 * weights * (fresh + shape.candidates) + 4 * inner * pairs),
          .bytes = shape.layers * static_cast<double>(element_bytes) *
                   (weights + 2 * inner * shape.history * batch),
          .tanhs = shape.layers * batch * shape.heads * pairs};
}

std::string json_of(const Device& device, const ServeShape& shape, const Result& result) {
  const Json record{{"device", device.description()},
                    {"layers", shape.layers},
                    {"width", shape.width},
                    {"heads", shape.heads},
                    {"head_dim", shape.head_dim},
                    {"history", shape.history},
                    {"cached", shape.cached},
                    {"candidates", shape.candidates},
                    {"batch", result.batch},
                    {"cached_ms", result.cached_ms},
                    {"uncached_ms", result.uncached_ms},
                    {"floor_ms", result.floor_ms},
                    {"difference", result.difference}};
  return record.dump();
}

std::string heading_for(const Device& device, const ServeShape& shape) {
  return fmt::format(
      "{}, random weights: {} layers, width {}, {} heads of {}\n"
      "{} history tokens, of which {} are cached, and {} candidates\n\n"
      "batch   cached ms  uncached ms     floor ms   difference\n",
      device.description(), shape.layers, shape.width, shape.heads, shape.head_dim, shape.history,
      shape.cached, shape.candidates);
}

}  // namespace

void time_serving(const Device& device, const ServeShape& shape, bool json, std::ostream& out) {
  check(shape);
  const model::Vocabulary vocabulary = numbered_vocabulary();
  model::Model model(device, config_of(shape, vocabulary), model::Use::kInference);
  model.import_tables({{"item", random_table(kItems, shape.width)},
                       {"action", random_table(kActions, shape.width)}});
  const int largest = std::ranges::max(shape.batches);
  const size_t page = infer::page_bytes(model, shape.page_size);
  const size_t bytes = page * largest * ceil_div(shape.history + 1, shape.page_size);
  const signals::Signals none;
  Predictor predictor(model, none, vocabulary,
                      std::make_shared<const infer::PageMemory>(device, bytes, 0),
                      {.batch = largest, .page_size = shape.page_size});
  predictor.capture_graphs();
  const Ceilings ceilings = measure_ceilings(device);

  if (!json) out << heading_for(device, shape);
  std::vector<std::string> records;
  bool agree = true;
  for (const int batch : shape.batches) {
    std::vector<Query> queries = queries_for(shape, batch);
    const Result result{.batch = batch,
                        .cached_ms = median_ms(predictor, queries, shape.cached),
                        .uncached_ms = median_ms(predictor, queries, 0),
                        .floor_ms = 1e3 * ceilings.floor_seconds(work_of(
                                              shape, batch, size_of(model.activation_type()))),
                        .difference = relative_difference(predictor, queries, shape.cached)};
    agree = agree && result.difference <= (shape.fp8 ? kMostDifferenceInFp8 : kMostDifference);
    if (json) {
      records.push_back(json_of(device, shape, result));
    } else {
      out << fmt::format("{:5} {:11.3f} {:12.3f} {:12.3f} {:12.2g}\n", batch, result.cached_ms,
                         result.uncached_ms, result.floor_ms, result.difference)
          << std::flush;
    }
  }
  if (json) out << fmt::format("[{}]\n", fmt::join(records, ",\n "));
  if (!agree) throw Error("the cache changed the logits by more than rounding can");
}

}  // namespace hastu::bench
