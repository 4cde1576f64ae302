// What an engine has done and holds.
#pragma once

#include <cstdint>
#include <string>

namespace hastu::serve {

struct Totals {
  int64_t passes = 0;
  int64_t queries = 0;
  int64_t reused_tokens = 0;  // of histories
  int64_t stored_tokens = 0;
  int64_t offloaded = 0;  // these three are of histories
  int64_t restored = 0;
  int64_t dropped = 0;

  void operator+=(const Totals& more) {
    passes += more.passes;
    queries += more.queries;
    reused_tokens += more.reused_tokens;
    stored_tokens += more.stored_tokens;
    offloaded += more.offloaded;
    restored += more.restored;
    dropped += more.dropped;
  }
};

struct PageUse {
  int64_t device_pages = 0, device_pages_used = 0;
  int64_t host_pages = 0, host_pages_used = 0;
};

struct EngineStatus {
  std::string origin;  // of the model
  bool ranks = false;
  bool failing = false;  // the latest batch did, as all do once a GPU has met an error
  Totals totals;         // since it started, whatever models it has had
  PageUse pages;
  int64_t queued = 0;
  int64_t event_bytes = 0;
  int64_t reloads = 0, failed_reloads = 0;
};

}  // namespace hastu::serve
