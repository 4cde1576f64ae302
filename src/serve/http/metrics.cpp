#include "serve/http/metrics.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/host_memory.h"

namespace hastu::serve {
namespace {

// The text format, a family of samples at a time.
class Exposition {
 public:
  void family(std::string_view name, std::string_view type, std::string_view help) {
    name_ = name;
    text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
  }
  // `tail` follows the family's name: a suffix, or labels.
  template <class Number>
  void sample(std::string_view tail, Number value) {
    text_ += fmt::format("{}{} {}\n", name_, tail, value);
  }
  const std::string& text() const { return text_; }

 private:
  std::string_view name_;
  std::string text_;
};

void add_engine(const EngineStatus& engine, Exposition& out) {
  const infer::Totals& totals = engine.totals;
  out.family("hastu_batches_total", "counter", "Passes through the model.");
  out.sample("", totals.passes);
  out.family("hastu_batched_requests_total", "counter", "Requests in those passes.");
  out.sample("", totals.queries);
  out.family("hastu_recalled_requests_total", "counter", "Requests that needed no pass.");
  out.sample("", totals.recalled);
  out.family("hastu_queue_length", "gauge", "Requests that wait for a batch.");
  out.sample("", engine.queued);
  out.family("hastu_history_tokens_total", "counter", "Tokens of the histories that were read.");
  out.sample(R"({source="cache"})", totals.reused_tokens);
  out.sample(R"({source="computed"})", totals.stored_tokens);
  out.family("hastu_cache_moves_total", "counter", "Histories that left a tier of the cache.");
  out.sample(R"({to="host"})", totals.offloaded);
  out.sample(R"({to="device"})", totals.restored);
  out.sample(R"({to="nowhere"})", totals.dropped);
  out.family("hastu_cache_pages", "gauge", "Pages that the cache has.");
  out.sample(R"({tier="device"})", engine.pages.device_pages);
  out.sample(R"({tier="host"})", engine.pages.host_pages);
  out.family("hastu_cache_pages_used", "gauge", "Pages that hold a history.");
  out.sample(R"({tier="device"})", engine.pages.device_pages_used);
  out.sample(R"({tier="host"})", engine.pages.host_pages_used);
  out.family("hastu_event_bytes", "gauge", "Memory that the posted events count for.");
  out.sample("", engine.event_bytes);
  out.family("hastu_state_readable", "gauge", "Whether the state answered when it was last read.");
  out.sample("", engine.state_fault.empty() ? 1 : 0);
  out.family("hastu_reloads_total", "counter", "Tries to take up a new model.");
  out.sample(R"({result="served"})", engine.reloads);
  out.sample(R"({result="refused"})", engine.failed_reloads);
  out.family("process_resident_memory_bytes", "gauge", "Resident memory of the process.");
  out.sample("", host_resident_bytes());
}

void add_update(const store::UpdateRecord& update, Exposition& out) {
  out.family("hastu_updates_total", "counter", "Updates of the run.");
  out.sample(R"({result="published"})", update.published);
  out.sample(R"({result="refused"})", update.refused);
  out.family("hastu_last_update_timestamp_seconds", "gauge", "When the last of them ran.");
  out.sample("", update.time);
  if (!update.quality) return;
  out.family("hastu_running_quality", "gauge", "The old model on the posts that it then read.");
  out.sample(fmt::format(R"({{metric="{}"}})", update.metric), *update.quality);
}

}  // namespace

void Metrics::record(std::string_view route, int status, double seconds) {
  const std::scoped_lock lock(mutex_);
  Route& counts = routes_[route];
  ++counts.by_status[status];
  ++counts.by_duration[std::ranges::lower_bound(kBounds, seconds) - kBounds.begin()];
  counts.seconds += seconds;
}

std::string Metrics::text(const EngineStatus& engine,
                          const std::optional<store::UpdateRecord>& update) const {
  Exposition out;
  add_engine(engine, out);
  if (update) add_update(*update, out);
  const std::scoped_lock lock(mutex_);
  out.family("hastu_requests_total", "counter", "Requests that were answered.");
  for (const auto& [route, counts] : routes_) {
    for (const auto& [status, count] : counts.by_status) {
      out.sample(fmt::format(R"({{route="{}",status="{}"}})", route, status), count);
    }
  }
  out.family("hastu_request_seconds", "histogram", "From a request's last byte to its answer.");
  for (const auto& [route, counts] : routes_) {
    int64_t within = 0;
    for (size_t bucket = 0; bucket < counts.by_duration.size(); ++bucket) {
      const std::string bound = bucket < kBounds.size() ? fmt::to_string(kBounds[bucket]) : "+Inf";
      within += counts.by_duration[bucket];
      out.sample(fmt::format(R"(_bucket{{route="{}",le="{}"}})", route, bound), within);
    }
    out.sample(fmt::format(R"(_sum{{route="{}"}})", route), counts.seconds);
    out.sample(fmt::format(R"(_count{{route="{}"}})", route), within);
  }
  return out.text();
}

}  // namespace hastu::serve
