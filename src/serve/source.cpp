#include "serve/source.h"

#include <algorithm>

#include "core/host_memory.h"
#include "serve/limits.h"
#include "store/stored_model.h"

namespace hastu::serve {
namespace {

using infer::PageMemory;

constexpr size_t kSpareWindows = 1024;  // for new users and for histories, beside the log's users

// Unless told otherwise the cache holds every user of the log, within a quarter of the free memory.
// On a GPU the rest go to the host, within an eighth of its own.
std::shared_ptr<const PageMemory> memory_for(const infer::Trained& trained,
                                             const EngineOptions& options,
                                             std::shared_ptr<const PageMemory> old) {
  const model::Model& model = *trained.model;
  const Device& device = model.device();
  const size_t window = infer::history_bytes(model, options.page_size, model.config().max_history);
  size_t wanted = kSpareWindows * window;
  for (int32_t user = 0; user < trained.log.user_count(); ++user) {
    wanted += infer::history_bytes(model, options.page_size, trained.log.length(user));
  }
  const size_t room = device.free_bytes() / 4;
  const size_t on_device = options.cache_bytes.value_or(std::max(std::min(wanted, room), window));
  if (old && old->on_device().bytes() >= std::max(on_device / 2, window)) return old;
  const size_t left = device.is_cuda() ? wanted - std::min(wanted, on_device) : 0;
  return std::make_shared<const PageMemory>(
      device, on_device, options.host_cache_bytes.value_or(std::min(left, host_free_bytes() / 8)),
      /*elastic=*/!options.cache_bytes);
}

// The file's modification time, or its archive's if the path leads into one.
std::string version_of_table(std::filesystem::path path) {
  for (std::error_code error; path.has_relative_path(); path = path.parent_path()) {
    const auto written = std::filesystem::last_write_time(path, error);
    if (!error) return ' ' + std::to_string(written.time_since_epoch().count());
  }
  return "";
}

}  // namespace

Source run_source(const std::filesystem::path& folder, const infer::NewerItems& items) {
  const auto load = [folder, items](const Device& device) {
    store::StoredModel stored(folder);
    data::Interactions log = stored.read_histories();
    infer::take_newer_items(stored, items);
    return infer::load_trained(std::move(stored), device, std::move(log), infer::Spares::kSome);
  };
  return {load,
          [folder, table = items.path] {
            return store::version_of_model(folder) + version_of_table(table);
          },
          folder};
}

std::unique_ptr<infer::Responder> make_responder(infer::Trained trained,
                                                 const EngineOptions& options,
                                                 std::shared_ptr<const PageMemory> memory) {
  memory = memory_for(trained, options, std::move(memory));
  infer::Limits limits{options.max_batch, kMaxTop, options.page_size, options.recent_users};
  if (options.index == "hnsw") limits.breadth = options.breadth;
  auto responder =
      std::make_unique<infer::Responder>(std::move(trained), limits, std::move(memory));
  responder->capture_graphs();
  return responder;
}

void warm_up(infer::Responder& responder) {
  const infer::Trained& trained = responder.trained();
  const std::string item(trained.vocabulary.items()[0]);
  const Request request{.history = {.items = {item}}, .include_seen = true, .candidates = {item}};
  responder.answer(trained.model->config().ranking ? Action::kRank : Action::kRecommend,
                   {&request, 1});
  responder.predictor().forget_all();
  responder.predictor().take_totals();
}

}  // namespace hastu::serve
