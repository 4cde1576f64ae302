// What an engine has done and holds.
#pragma once

#include <cstdint>
#include <string>

#include "infer/cache/page_cache.h"

namespace hastu::serve {

struct EngineStatus {
  std::string origin;  // of the model
  bool ranks = false;
  bool failing = false;     // the latest batch failed, as all do after a GPU error
  std::string state;        // its location, without a password
  std::string state_fault;  // why it cannot be read, or empty
  infer::Totals totals;     // since it started, whatever models it has had
  infer::PageUse pages;
  int64_t queued = 0;
  int64_t event_bytes = 0;
  int64_t reloads = 0, failed_reloads = 0;

  bool is_healthy() const { return !failing && state_fault.empty(); }
};

}  // namespace hastu::serve
