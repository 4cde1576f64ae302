// Counts requests, and writes those counts and the engine's in Prometheus's text format.
#pragma once

#include <array>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "serve/engine_status.h"
#include "store/update_record.h"

namespace hastu::serve {

// For any thread.
class Metrics {
 public:
  // `route` must outlive it, and be one of a few.
  void record(std::string_view route, int status, double seconds);
  std::string text(const EngineStatus& engine,
                   const std::optional<store::UpdateRecord>& update) const;

 private:
  static constexpr std::array kBounds{0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01,
                                      0.025,   0.05,   0.1,   0.25,   1.0,   5.0};
  struct Route {
    std::map<int, int64_t> by_status;
    std::array<int64_t, kBounds.size() + 1> by_duration{};
    double seconds = 0;
  };

  mutable std::mutex mutex_;
  std::map<std::string_view, Route> routes_;
};

}  // namespace hastu::serve
