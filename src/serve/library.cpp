// hastu::Engine: the engine behind the public header, with the standard library's exceptions.
#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <stdexcept>
#include <tuple>

#include "serve/engine.h"
#include "serve/source.h"
#include "store/attributes.h"

namespace hastu {
namespace {

using serve::Action;
using serve::Refusal;

std::optional<std::string> spell_option(const Term& term) {
  if (term.kind != Term::Kind::kOption) return std::nullopt;
  return term.value.empty() ? term.name : "the " + term.name + " \"" + term.value + '"';
}

template <class Work>
auto with_standard_errors(Work work) {
  try {
    return work();
  } catch (const Refusal& refusal) {
    if (refusal.kind() == Refusal::Kind::kInvalid)
      throw std::invalid_argument(refusal.text_with_fields());
    if (refusal.kind() == Refusal::Kind::kUnknownUser)
      throw std::out_of_range(refusal.text_with_fields());
    throw std::runtime_error(refusal.text_with_fields());
  } catch (const InputError& error) {
    throw std::invalid_argument(error.message().text(spell_option));
  } catch (const Error& error) {
    throw std::runtime_error(error.message().text(spell_option));
  }
}

// CUDA does not survive fork(), and its own errors do not name that cause.
Device gpu_of_this_process() {
  static std::atomic<pid_t> owner = 0;
  if (owner != 0 && owner != ::getpid()) {
    throw Error(
        "this process was forked from one that had used the GPU, and so CUDA cannot work in it; "
        "spawn it instead, or fork before the first use");
  }
  Device device = Device::cuda();
  owner = ::getpid();
  return device;
}

Device device_named(const std::string& name) {
  if (name == "cpu") return Device::cpu();
  if (name == "cuda") return gpu_of_this_process();
  throw InputError(fmt::format("the device must be cuda or cpu, got '{}'", name));
}

infer::NewerItems stored_items(const std::string& path) {
  return {path, [path](const store::StoredModel& /*model*/) { return store::read_items(path); }};
}

std::vector<state::ItemChange> withdrawals(const std::vector<std::string>& items, bool withdrawn) {
  std::vector<state::ItemChange> changes;
  changes.reserve(items.size());
  for (const std::string& id : items) changes.push_back({.item = id, .withdrawn = withdrawn});
  return changes;
}

}  // namespace

struct Engine::Inner : serve::Engine {
  using serve::Engine::Engine;

  // fork() copies no thread but its caller, so there the engine's worker would never answer.
  void check_process() const {
    if (is_in_its_process()) return;
    throw std::runtime_error("this engine was opened before fork(); open one in each process");
  }
  bool is_in_its_process() const { return ::getpid() == process; }

  const pid_t process = ::getpid();

  Answer answer(Action action, Request request) {
    check_process();
    return with_standard_errors([&] { return call(action, std::move(request)); });
  }
  Answer change(std::vector<state::ItemChange> items) {
    check_process();
    return with_standard_errors([&] { return call(std::move(items)); });
  }
};

Engine::Engine(const std::string& run_folder, const EngineOptions& options)
    : inner_(with_standard_errors([&] {
        return std::make_unique<Inner>(
            device_named(options.device),
            serve::run_source(run_folder, stored_items(options.items_file)), options,
            [](const std::string& notice) { fmt::print(stderr, "hastu: {}\n", notice); });
      })) {}

Engine::Engine(Engine&&) noexcept = default;

Engine& Engine::operator=(Engine&& other) noexcept {
  Engine taken(std::move(other));
  inner_.swap(taken.inner_);
  return *this;
}

// A forked copy cannot stop threads that it does not have, and must leave the state alone.
Engine::~Engine() {
  if (inner_ && !inner_->is_in_its_process()) std::ignore = inner_.release();
}

Answer Engine::recommend(Request request) {
  return inner_->answer(Action::kRecommend, std::move(request));
}

Answer Engine::rank(Request request) {
  return inner_->answer(Action::kRank, std::move(request));
}

Answer Engine::similar(Request request) {
  return inner_->answer(Action::kSimilar, std::move(request));
}

Answer Engine::add_events(std::string user, History events) {
  return inner_->answer(Action::kAddEvents,
                        {.user = std::move(user), .history = std::move(events)});
}

Answer Engine::add_items(const std::vector<Item>& items) {
  std::vector<state::ItemChange> changes;
  changes.reserve(items.size());
  for (const Item& item : items) {
    Json cells = Json::object();
    for (const auto& [column, cell] : item.cells) cells[column] = infer::json_of(cell);
    changes.push_back({item.id, cells.dump()});
  }
  return inner_->change(std::move(changes));
}

Answer Engine::withdraw(const std::vector<std::string>& items) {
  return inner_->change(withdrawals(items, /*withdrawn=*/true));
}

Answer Engine::restore(const std::vector<std::string>& items) {
  return inner_->change(withdrawals(items, /*withdrawn=*/false));
}

void Engine::erase_user(std::string user) {
  inner_->answer(Action::kEraseUser, {.user = std::move(user)});
}

void Engine::reload() {
  inner_->check_process();
  with_standard_errors([&] { inner_->reload(); });
}

}  // namespace hastu
