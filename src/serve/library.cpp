// hastu::Engine: the engine behind the public header, with the standard library's exceptions.
#include <fmt/format.h>

#include <stdexcept>

#include "serve/engine.h"
#include "serve/served_model.h"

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
    if (refusal.kind() == Refusal::Kind::kInvalid) throw std::invalid_argument(refusal.what());
    if (refusal.kind() == Refusal::Kind::kUnknownUser) throw std::out_of_range(refusal.what());
    throw std::runtime_error(refusal.what());
  } catch (const InputError& error) {
    throw std::invalid_argument(error.message().text(spell_option));
  } catch (const Error& error) {
    throw std::runtime_error(error.message().text(spell_option));
  }
}

Device device_named(const std::string& name) {
  if (name == "cpu") return Device::cpu();
  if (name == "cuda") return Device::cuda();
  throw InputError(fmt::format("the device must be cuda or cpu, got '{}'", name));
}

}  // namespace

struct Engine::Inner : serve::Engine {
  using serve::Engine::Engine;

  Answer answer(Action action, Request request) {
    return with_standard_errors([&] { return call(action, std::move(request)); });
  }
};

Engine::Engine(const std::string& run_folder, const EngineOptions& options)
    : inner_(with_standard_errors([&] {
        return std::make_unique<Inner>(
            device_named(options.device), serve::run_source(run_folder), options,
            [](const std::string& notice) { fmt::print(stderr, "hastu: {}\n", notice); });
      })) {}

Engine::Engine(Engine&&) noexcept = default;
Engine& Engine::operator=(Engine&&) noexcept = default;
Engine::~Engine() = default;

Answer Engine::recommend(Request request) {
  return inner_->answer(Action::kRecommend, std::move(request));
}

Answer Engine::rank(Request request) {
  return inner_->answer(Action::kRank, std::move(request));
}

Answer Engine::add_events(std::string user, History events) {
  return inner_->answer(Action::kAddEvents,
                        {.user = std::move(user), .history = std::move(events)});
}

void Engine::erase_user(std::string user) {
  inner_->answer(Action::kEraseUser, {.user = std::move(user)});
}

void Engine::reload() {
  with_standard_errors([&] { inner_->reload(); });
}

}  // namespace hastu
