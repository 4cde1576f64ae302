#include "parallel/ranks.h"

#include <deque>
#include <optional>

#include "model/feature_rig.h"
#include "model/retrieval_rig.h"
#include "parallel/mpi_job.h"
#include "parallel/shards.h"

namespace hastu::test {
namespace {

constexpr double kTimeoutSeconds = 120;

std::optional<parallel::MpiJob> job;

class Launch : public ::testing::Environment {
  void SetUp() override {
    if (parallel::launched_ranks() == 1) return;
    job.emplace(kTimeoutSeconds);
    job->share_cores();
  }
  void TearDown() override {
    if (job) job->finish();
  }
};
const auto* const launch = ::testing::AddGlobalTestEnvironment(new Launch);

}  // namespace

void OnRanks::SetUp() {
  if (!job) GTEST_SKIP() << "needs mpirun -n 4";
  OnDevice::SetUp();
}

parallel::HostCommunicator& all_ranks() {
  return job->world();
}

Layout::Layout(const Device& device, int ranks, int parts, parallel::Collectives collectives)
    : world(all_ranks().split(all_ranks().rank() / ranks)),
      mesh(*world, device, parts, collectives) {}

embedding::Snapshot whole_table(parallel::HostCommunicator& world, const embedding::Snapshot& own) {
  NamedTensors tensors;
  embedding::add_tensors(own, "", tensors);
  std::deque<std::vector<std::byte>> lists;
  for (const auto& [spec, stream] : parallel::gathered_tensors(world, own, /*piece_values=*/50)) {
    std::vector<std::byte>& list = lists.emplace_back();
    stream([&](std::span<const std::byte> piece) {
      list.insert(list.end(), piece.begin(), piece.end());
    });
    if (world.rank() > 0) continue;
    EXPECT_EQ(std::ssize(list), spec.bytes()) << spec.name;
    tensors[spec.name] = Tensor(list.data(), spec.dtype, spec.shape);
  }
  return world.rank() == 0 ? embedding::read_snapshot(tensors, "") : embedding::Snapshot();
}

Session::Session(const Device& device, const model::ModelConfig& config,
                 const model::StepConfig& steps, const data::Interactions& log,
                 const parallel::Mesh* mesh)
    : model(device, fitted(config, log), model::Use::kTraining, mesh),
      events(device, model.config(), log),
      learner(model, events, steps, whole_windows(log, model.config())) {}

std::vector<float> Session::epoch(int64_t number, std::span<const model::Window> windows) {
  learner.begin_epoch(number, windows);
  std::vector<float> losses(learner.steps_left());
  double before = 0;
  for (float& loss : losses) {
    const auto predictions = static_cast<double>(learner.queue_step());
    const double after = learner.progress().loss_sum;
    loss = static_cast<float>((after - before) / predictions);
    before = after;
  }
  return losses;
}

}  // namespace hastu::test
