#include "serve/served_model.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>

#include "core/host_memory.h"
#include "ops/floating.h"
#include "train/run_folder.h"

namespace hastu::serve {
namespace {

constexpr size_t kSpareWindows = 1024;  // for new users and for histories, beside the log's users
constexpr size_t kMostCpuCacheBytes = size_t{1} << 30;

Trained with_finite_weights(Trained trained) {
  const Device& device = trained.model->device();
  Arena arena(device);
  const Tensor flag = arena.zeros(DType::kI32, {1});
  ops::flag_non_finite(device, trained.model->parameters().flat().master, flag.data<int32_t>());
  if (download<int32_t>(device, flag)[0] != 0) {
    throw InputError("the model has weights that are not finite numbers");
  }
  return trained;
}

// Unless told otherwise the cache holds every user of the log, within a quarter of the free memory.
// On a GPU the rest go to the host, within an eighth of its own.
std::shared_ptr<const PageMemory> memory_for(const Trained& trained, const EngineOptions& options,
                                             std::shared_ptr<const PageMemory> old) {
  const model::Model& model = *trained.model;
  const Device& device = model.device();
  const size_t page = page_bytes(model, options.page_size);
  const auto bytes_for = [&](int64_t events) {
    const auto read = static_cast<int32_t>(std::min<int64_t>(events, model.config().max_history));
    return page * ceil_div(model.layout().history_tokens(read), options.page_size);
  };
  const size_t window = bytes_for(INT32_MAX);
  size_t wanted = kSpareWindows * window;
  for (int32_t user = 0; user < trained.log.user_count(); ++user) {
    wanted += bytes_for(trained.log.length(user));
  }

  const size_t room =
      std::min(device.free_bytes() / 4, device.is_cuda() ? wanted : kMostCpuCacheBytes);
  const size_t on_device = options.cache_bytes.value_or(std::max(std::min(wanted, room), window));
  if (old && old->on_device().bytes() >= std::max(on_device / 2, window)) return old;
  const size_t left = device.is_cuda() ? wanted - std::min(wanted, on_device) : 0;
  return std::make_shared<const PageMemory>(
      device, on_device, options.host_cache_bytes.value_or(std::min(left, host_free_bytes() / 8)));
}

// Checkpoints are replaced by renaming, or else written over.
std::string identity_of(const std::filesystem::path& file) {
  struct stat status {};
  if (::stat(file.c_str(), &status) != 0) return "none ";
  return fmt::format("{}:{}:{}.{} ", status.st_ino, status.st_size, status.st_mtim.tv_sec,
                     status.st_mtim.tv_nsec);
}

}  // namespace

Source run_source(const std::filesystem::path& folder) {
  return {.load =
              [folder](const Device& device) {
                train::Run run = train::load_run(folder);
                return Trained{.model = train::load_model(device, run),
                               .log = std::move(run.log),
                               .origin = run.origin()};
              },
          .version =
              [folder] {
                try {
                  const auto [checkpoint, events] = train::model_files(folder);
                  return identity_of(checkpoint) + identity_of(events);
                } catch (const std::filesystem::filesystem_error& error) {
                  return std::string(error.what());  // loading will report it
                }
              }};
}

ServedModel::ServedModel(Trained trained, const EngineOptions& options,
                         std::shared_ptr<const PageMemory> memory)
    : trained_(with_finite_weights(std::move(trained))),
      memory_(memory_for(trained_, options, std::move(memory))),
      translator_(trained_.model->config(), trained_.log),
      predictor_(*trained_.model, trained_.log, memory_, options.page_size, options.max_batch) {}

void ServedModel::try_out() {
  const std::string item(trained_.log.item_ids[0]);
  const Request request{.history = {.items = {item}}, .include_seen = true, .candidates = {item}};
  const Action action = trained_.model->config().ranking ? Action::kRank : Action::kRecommend;
  Answer answer;
  const Query query = translator_.query_for(action, request, Users({}, 0), answer);
  translator_.complete(action, request, predictor_.run({&query, 1})[0], answer);
  predictor_.cache().clear();
  predictor_.cache().take_totals();
}

}  // namespace hastu::serve
