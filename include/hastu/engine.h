// Answers requests with a trained run, and keeps users' keys and values from one to the next.
// docs/serving.md describes the behaviour; `hastu serve` is this engine behind HTTP.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace hastu {

// Events, oldest first. IDs and values are spelt as in the run's log.
struct History {
  std::vector<std::string> items{};
  std::vector<int64_t> times{};                   // Unix seconds: one an item, or none
  std::vector<std::string> actions{};             // one an item, for a model that reads them
  std::map<std::string, std::string> contexts{};  // by column, for a model that reads them
};

struct Request {
  std::optional<std::string> user{};  // or else `history` is read
  History history{};
  std::optional<int64_t> query_time{};  // for a model that reads the next event's time

  // For recommend().
  int top = 10;
  std::vector<std::string> exclude{};
  std::optional<bool> include_seen{};  // unset, it is as the model was evaluated

  // For rank().
  std::vector<std::string> candidates{};
};

struct Answer {
  std::vector<std::string> items;    // the best first, or the candidates in their order
  std::vector<float> scores;         // [items, outputs], or one an item if there are no `outputs`
  std::vector<std::string> outputs;  // a ranking model's tasks or classes

  std::vector<std::string> unknown_items;  // of the request
  // The columns of actions or contexts whose values are missing or unknown, and were read as zeros.
  std::vector<std::string> unknown_features;
};

struct EngineOptions {
  std::string device = "cuda";  // or "cpu"
  std::string state_folder{};   // where added events outlive the engine; empty for nowhere

  // Unset, they follow from the run and the free memory.
  std::optional<size_t> cache_bytes{}, host_cache_bytes{};
  int page_size = 32;                    // in tokens
  size_t event_bytes = size_t{4} << 30;  // the most memory that added events may take

  int max_batch = 128;
  int max_wait_microseconds = 0;  // for which a request may be held back to fill its batch
  int max_queue = 4096;
  int reload_milliseconds = 1000;  // between looks at the checkpoint; 0 for never
};

// Any thread may call it, and calls that overlap share a batch. A wrong argument throws a
// std::invalid_argument, an unknown user a std::out_of_range, and the rest a std::runtime_error.
class Engine {
 public:
  explicit Engine(const std::string& run_folder, const EngineOptions& options = {});
  Engine(Engine&&) noexcept;
  Engine& operator=(Engine&&) noexcept;
  ~Engine();

  Answer recommend(Request request);
  Answer rank(Request request);

  // The answer has only what is unknown.
  Answer add_events(std::string user, History events);
  void erase_user(std::string user);

  // Takes up the run's checkpoint now. If this throws, the old model goes on serving.
  void reload();

 private:
  struct Inner;
  std::unique_ptr<Inner> inner_;
};

}  // namespace hastu
