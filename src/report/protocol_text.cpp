#include "report/protocol_text.h"

#include <fmt/format.h>

#include "core/text.h"

namespace hastu::report {
namespace {

std::string held_out(const train::Protocol& protocol) {
  const double percent = 100 * protocol.split.test_fraction;
  const std::string counts = fmt::format("{} events of {} users", protocol.events, protocol.users);
  switch (protocol.split.kind) {
    case data::SplitKind::kLeaveLastOut:
      break;
    case data::SplitKind::kByTime:
      return fmt::format("what happens from Unix time {} on is held out: {}",
                         *protocol.split.test_from, counts);
    case data::SplitKind::kByRatio:
      return fmt::format("the last {:g}% of each user's events are held out: {}", percent, counts);
    case data::SplitKind::kByUsers:
      return fmt::format("the last {:g}% of the users are held out: {}", percent, counts);
  }
  if (protocol.max_candidates > 1) {
    return fmt::format("the last {} events of {} users are held out{}", protocol.max_candidates,
                       protocol.users,
                       protocol.spares_short_users ? ", or a quarter of a short history" : "");
  }
  return protocol.baskets ? fmt::format("each user's last basket is held out: {}", counts)
                          : fmt::format("the last event of {} users is held out", protocol.users);
}

std::string seen_item_policy(const train::Protocol& protocol) {
  if (protocol.removed == model::Removed::kNothing) return "Items that the user has seen compete.";
  const char* items = protocol.removed == model::Removed::kHistory ? "The user's earlier items"
                                                                   : "Those input items";
  if (protocol.repeated_targets == 0) return fmt::format("{} are removed from the ranking.", items);
  return fmt::format(
      "{} are removed from the ranking, so the {} targets that repeat one count as\n"
      "  misses (`hastu eval --include-seen` keeps them in).",
      items, protocol.repeated_targets);
}

std::string retrieval_rules(const train::Protocol& protocol) {
  std::string text = fmt::format(
      "  Each is ranked among all {} items, from the {} or fewer events before it.\n  {}\n",
      protocol.items, protocol.max_history, seen_item_policy(protocol));
  if (!protocol.target_actions.empty()) {
    text += fmt::format("  Only events of {} are held out and predicted; all are read.\n",
                        printable(list_of(protocol.target_actions)));
  }
  if (protocol.reads_target_time) text += "  The time of the held-out event is an input.\n";
  if (protocol.unknown) {
    text += fmt::format(
        "  {} unknown items ({} events) are left out. What cannot be ranked without them counts "
        "as\n  missed, which is everything for {} users.\n",
        protocol.unknown->items, protocol.unknown->events, protocol.unknown->users);
  }
  return text;
}

std::string ranking_rules(const train::Protocol& protocol) {
  std::string text =
      protocol.max_candidates == 0
          ? fmt::format("  Each label is predicted from fewer than {} events before it.\n",
                        protocol.max_history)
          : fmt::format(
                "  Their labels are predicted up to {} at a time, from the {} or fewer events "
                "before those.\n",
                protocol.max_candidates, protocol.max_history);
  if (protocol.classes > 0) {
    text += fmt::format("  AUC is the mean of one class against the rest, of {} classes.\n",
                        protocol.classes);
  }
  text += "  The baseline is the user's plus the item's mean label in training.\n";
  if (protocol.shuffled_labels) text += "  The labels are shuffled: AUC should be 0.5.\n";
  if (protocol.unknown) {
    text += fmt::format("  {} unknown items ({} events) have embeddings of zeros.\n",
                        protocol.unknown->items, protocol.unknown->events);
  }
  return text;
}

}  // namespace

std::string describe(const train::Protocol& protocol) {
  if (protocol.users == 0)
    return "There is no test: the log has no event to hold out that the model has not learnt "
           "from.\n";
  std::string text = "Protocol: " + held_out(protocol);
  if (protocol.dropped_users > 0) {
    text += fmt::format("; {} with too few events are dropped", protocol.dropped_users);
  }
  text += ".\n" + (protocol.of_ranking() ? ranking_rules(protocol) : retrieval_rules(protocol));
  if (protocol.validation_events > 0) {
    text +=
        fmt::format("  {} more events are held out for validation.\n", protocol.validation_events);
  }
  if (protocol.learnt_events > 0) {
    text += fmt::format("  {} events are not tested, since the model has learnt from them.\n",
                        protocol.learnt_events);
  }
  if (protocol.cut_short) {
    text += "  TrainerArgs.max_eval_iters leaves the later users out of the evaluation.\n";
  }
  return text;
}

std::string describe(const data::Interactions& log, const train::Split& split,
                     const config::Config& config) {
  const std::string validated =
      config.split.validation ? fmt::format(", {} to validate on", split.validation.users) : "";
  std::string text = fmt::format(
      "{} events, {} items; {} users to train on{}, {} to test, {} dropped for too few events",
      log.event_count(), log.item_count(), split.trained_users, validated, split.test.users,
      split.dropped_users);
  if (!log.has_times() && config.given.preset == config::Preset::kPaper) {
    text += "\nthe log has no times, so the model has no time bias";
  }
  if (config.model.baskets)
    text += "\na user's events of one time are a basket; --ties file keeps their order instead";
  return text;
}

std::string describe_choices(const std::string& gin_text) {
  constexpr size_t kColumns = 100;
  std::string text = "chosen from the log (--set overrides each):";
  size_t column = kColumns;
  for (const gin::Binding& choice : gin::parse(gin_text, "the run's choices")) {
    const std::string setting = fmt::format(" {}={}", choice.key, gin::to_string(choice.value));
    if (column + setting.size() > kColumns) {
      text += "\n ";
      column = 1;
    }
    text += setting;
    column += setting.size();
  }
  return text;
}

std::string describe_stage(const store::TrainerState& state, const config::Config& config) {
  if (state.stage == store::Stage::kChoosing) {
    return fmt::format(
        "choosing stage: training until validation has not improved {} times in a row",
        config.patience);
  }
  const std::string length = config.epochs > 0
                                 ? fmt::format("{} epochs", config.epochs)
                                 : fmt::format("{} steps", config.max_steps.value_or(0));
  return fmt::format(
      "{} stage: {} {}, for {}", name_of(state.stage),
      state.past.empty() ? "training" : "training anew",
      state.stage == store::Stage::kFinal ? "on every event" : "without the test events", length);
}

}  // namespace hastu::report
