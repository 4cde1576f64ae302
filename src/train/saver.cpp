#include "train/saver.h"

#include <array>
#include <chrono>
#include <functional>
#include <utility>
#include <vector>

#include "parallel/mesh.h"
#include "parallel/shards.h"
#include "store/state_json.h"

namespace hastu::train {
namespace {

// All ranks have to stream a sharded table together, and only the first one writes. So it announces
// each stream as it comes to it, and the others follow.
class SharedStreams {
 public:
  explicit SharedStreams(parallel::HostCommunicator& world) : world_(world) {}

  template <class Stream>
  void add(Stream& stream) {
    const auto index = static_cast<int>(silent_.size());
    silent_.emplace_back([stream] { stream([](auto /*piece*/) {}); });
    stream = [&world = world_, index, stream](const auto& sink) {
      world.broadcast(index);
      stream(sink);
    };
  }

  void follow() const {
    for (int index = 0; (index = world_.broadcast(index)) != kNoMore;) silent_[index]();
  }
  void end() const { world_.broadcast(kNoMore); }

 private:
  static constexpr int kNoMore = -1;

  parallel::HostCommunicator& world_;
  std::vector<std::function<void()>> silent_;
};

}  // namespace

void Saver::start(Contents contents) {
  wait();
  const size_t bytes = 3 * learner_.first_moments().bytes();
  const bool has_room = !is_sharded() && bytes < model_.device().free_bytes() / 2;
  launch(std::move(contents), has_room);
  if (!has_room) wait();
}

void Saver::save_last(Contents contents) {
  if (may_be_skipped_) stop_.request_stop();
  wait();
  launch(std::move(contents), /*copies=*/false);
  wait();
}

void Saver::launch(Contents contents, bool copies) {
  const Device& device = model_.device();
  std::array buffers{model_.parameters().flat().master, learner_.first_moments(),
                     learner_.second_moments()};
  if (copies) {
    copy_.emplace(device);
    for (Tensor& buffer : buffers) {
      const Tensor copy = copy_->zeros(buffer.dtype(), buffer.shape());
      device.copy(copy.data(), buffer.data(), buffer.bytes());
      buffer = copy;
    }
  }
  if (!reader_)
    reader_ = device.is_cuda() ? Device::cuda(device.kernel()) : device;  // a stream of its own
  device.synchronize();

  store::Checkpoint checkpoint{.model = {.config = config::to_gin(run_.config),
                                         .trainer_state = store::to_json(run_.state),
                                         .vocabulary = run_.vocabulary,
                                         .weights = model_.export_arrays(*reader_, buffers[0]),
                                         .tables = std::move(contents.tables),
                                         .signals = contents.signals},
                               .optimizer = learner_.export_state(),
                               .user_ids = run_.log.user_ids,
                               .learnt_events = run_.learnt_events};
  checkpoint.optimizer.first_moments = model_.export_arrays(*reader_, buffers[1]);
  checkpoint.optimizer.second_moments = model_.export_arrays(*reader_, buffers[2]);

  if (is_sharded()) return save_together(std::move(checkpoint), contents.reports);

  stop_ = {};
  may_be_skipped_ = contents.may_be_skipped;
  saving_ =
      std::async(std::launch::async,
                 [this, checkpoint = std::move(checkpoint), reports = std::move(contents.reports),
                  stop = stop_.get_token(), is_best = run_.state.at_best(),
                  stored = here()]() -> std::optional<Stored> {
                   try {
                     folder_.save(checkpoint, run_.log, stop);
                   } catch (const store::Cancelled&) {
                     return std::nullopt;
                   }
                   if (is_best) folder_.keep_as_best();
                   folder_.save_reports(reports);
                   return stored;
                 });
}

bool Saver::is_sharded() const {
  return model_.item_shard().count > 1 ||
         (model_.mesh() != nullptr && model_.config().schema.has(model::Storage::kDynamic));
}

// On the calling thread, since it runs collectives.
void Saver::save_together(store::Checkpoint checkpoint, const store::Reports& reports) {
  parallel::HostCommunicator& world = model_.mesh()->world;
  SharedStreams streams(world);
  if (model_.item_shard().count > 1) {
    const std::string& table = model_.parameters().specs().back().name;
    streams.add(checkpoint.model.weights.at(table).stream);
    streams.add(checkpoint.optimizer.first_moments.at(table).stream);
    streams.add(checkpoint.optimizer.second_moments.at(table).stream);
  }
  for (const auto& [name, own] : checkpoint.model.tables) {
    auto& tensors = checkpoint.gathered_tables[name] = parallel::gathered_tensors(world, own);
    for (StreamedTensor& tensor : tensors) streams.add(tensor.stream);
  }
  if (world.rank() > 0) {
    streams.follow();
  } else {
    folder_.save(checkpoint, run_.log, {});
    if (run_.state.at_best()) folder_.keep_as_best();
    folder_.save_reports(reports);
    streams.end();
  }
  stored_ = here();
}

bool Saver::is_busy() {
  if (saving_.valid() && saving_.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
    wait();
  return saving_.valid();
}

void Saver::wait() {
  if (!saving_.valid()) return;
  if (const std::optional<Stored> stored = saving_.get()) stored_ = stored;
  copy_.reset();
}

}  // namespace hastu::train
