// `hastu bench search --served`: whole requests to a model with a synthetic catalogue.
#include <fmt/format.h>

#include <algorithm>
#include <ostream>

#include "bench/synthetic_catalogue.h"
#include "core/json.h"
#include "core/table.h"
#include "core/text.h"
#include "infer/pass/predictor.h"
#include "infer/trained.h"

namespace hastu::bench {
namespace {

constexpr int kEventsOfARequest = 50;
constexpr int kLargestTopOfAServer = 16384;

model::ModelConfig served_config(int width, int32_t items) {
  return {.schema = {.features = {{.name = "item", .scope = model::Scope::kItem, .values = items}}},
          .width = width,
          .heads = ceil_div(width, 64),
          .head_dim = 64,
          .time_bias = model::TimeBias::kNone};
}

// With a server's spare rows. Its other weights are the initial ones.
std::unique_ptr<model::Model> served_model(const Device& device, const SearchShape& shape) {
  const SyntheticVectors vectors(device, shape, 0);
  const int32_t rows = infer::with_spare_rows(shape.items, shape.items);
  auto model = std::make_unique<model::Model>(
      device, served_config(shape.width, rows), model::Use::kInference, nullptr,
      infer::start_for_answers(served_config(shape.width, shape.items), device));
  model->import_weights(
      model::Model(device, served_config(shape.width, 1), model::Use::kInference).export_weights(),
      model::Growth::kAllowed);
  for (int32_t first = 0; first < shape.items; first += SyntheticVectors::kPieceItems) {
    const int32_t count = std::min(SyntheticVectors::kPieceItems, shape.items - first);
    const auto write = [&](const Tensor& piece) { vectors.write_piece(first, piece); };
    if (const model::RoundedItems* rounded = model->rounded_items()) {
      rounded->edit(first, count, write);
    } else {
      write(model->own_item_rows().master.slice(0, first, count));
    }
  }
  device.synchronize();
  return model;
}

// Each excludes its own history.
std::vector<infer::Query> served_queries(const SearchShape& shape, int batch, int top,
                                         const infer::Allowed& allowed) {
  std::vector<infer::Query> queries;
  for (int user = 0; user < batch; ++user) {
    std::vector<int32_t> items(kEventsOfARequest);
    for (int event = 0; event < kEventsOfARequest; ++event) {
      items[event] = static_cast<int32_t>(RandomKey(user).below(event, shape.items));
    }
    queries.push_back({.sequence = {.owner = std::to_string(user), .history = {.values = {items}}},
                       .top = top,
                       .excluded = items,
                       .allowed = allowed});
  }
  return queries;
}

}  // namespace

void time_requests(const Device& device, const SearchShape& shape, bool json, std::ostream& out) {
  const Ceilings ceilings = measure_ceilings(device);
  const std::unique_ptr<model::Model> model = served_model(device, shape);
  const int32_t rows = model->config().schema.item().values;
  const infer::Limits limits{.batch = std::ranges::max(shape.batches), .top = kLargestTopOfAServer};
  const size_t cache_bytes =
      limits.batch * infer::history_bytes(*model, limits.page_size, model->config().max_history);
  const signals::Signals none;
  const model::Vocabulary vocabulary{{{"item", model::Scope::kItem}}};
  infer::Predictor predictor(*model, none, vocabulary,
                             std::make_shared<const infer::PageMemory>(device, cache_bytes, 0),
                             limits);
  predictor.capture_graphs();

  Json records = Json::array();
  Table table{{"top", "allowed", "batch", "ms", "floor ms", "requests a second"}};
  for (const double share : shape.shares) {
    infer::ItemSet offered(rows, shape.items);
    if (const infer::Allowed kept = random_set(rows, share)) offered &= *kept;
    const auto allowed = std::make_shared<const infer::ItemSet>(std::move(offered));
    for (const int top : shape.tops) {
      for (const int batch : shape.batches) {
        const std::vector<infer::Query> queries = served_queries(shape, batch, top, allowed);
        const double seconds = median_host_seconds([&](int) { predictor.run(queries); });
        const double floor = ceilings.floor_seconds(search_work(shape, batch));
        records.push_back({{"device", device.description()},
                           {"items", shape.items},
                           {"width", shape.width},
                           {"top", top},
                           {"allowed", share},
                           {"batch", batch},
                           {"ms", 1e3 * seconds},
                           {"floor_ms", 1e3 * floor},
                           {"bytes", device.used_bytes()}});
        table.push_back({std::to_string(top), fmt::format("{:g}", share), std::to_string(batch),
                         fmt::format("{:.3f}", 1e3 * seconds), fmt::format("{:.3f}", 1e3 * floor),
                         fmt::format("{:.0f}", batch / seconds)});
      }
    }
  }
  if (json) {
    out << records.dump_indented() << '\n';
    return;
  }
  out << fmt::format("{}: a model of {} synthetic items of width {}, with {} in use\n\n",
                     device.description(), shape.items, shape.width,
                     byte_size(static_cast<double>(device.used_bytes())))
      << aligned(table, "", Align::kRight);
}

}  // namespace hastu::bench
