#include "report/reporter.h"

#include <fmt/format.h>

#include <utility>

#include "report/html.h"
#include "report/json.h"
#include "report/protocol_text.h"
#include "report/text.h"

namespace hastu::report {

void Reporter::began(const config::Config& config, const train::Split& split, int64_t parameters,
                     const std::string& device) {
  if (!std::exchange(has_begun_, true)) {
    bar_.note(describe(run_.log, split, config));
    if (!run_.state.choices.empty()) bar_.note(describe_choices(run_.state.choices));
    bar_.note(fmt::format("training {} parameters on {}", parameters, device));
  }
  if (config.has_stages()) bar_.note(describe_stage(run_.state, config));
}

void Reporter::advanced(const train::Pace& pace) {
  const store::TrainerState& state = run_.state;
  const store::Record& epoch = state.current.windows > 0 ? state.current : state.finished.back();
  const auto steps = static_cast<double>(state.steps);
  const auto last_step = static_cast<double>(pace.last_step);
  bar_.show({.epoch = state.epochs_begun(),
             .epochs = pace.epochs,
             .fraction = steps / last_step,
             .loss = epoch.loss(),
             .tokens_per_second = epoch.tokens_per_second(),
             .seconds_left = (last_step - steps) * pace.seconds_a_step,
             .unit = unit_of_work(run_.config),
             .metric = state.latest ? headline(state.latest->measurement, run_.config) : "",
             .ends_epoch = state.current.windows == 0,
             .ends_stage = pace.stage_is_over});
}

void Reporter::ended_interval(const store::Record& interval) {
  bar_.note(describe(interval, run_.config));
}

void Reporter::overflowed(const std::string& table, const embedding::Counts& counts) {
  bar_.note(overflow_warning(table, counts));
}

store::Reports Reporter::reports_on(const train::Summary& summary) const {
  return {metrics_json(summary), report_html(name_, summary)};
}

}  // namespace hastu::report
