// Answers requests with a trained run, and keeps users' keys and values from one to the next.
// docs/serving.md describes the behaviour; `hastu serve` is this engine behind HTTP.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace hastu {

// Events, oldest first. IDs and values are spelt as in the run's log.
struct History {
  std::vector<std::string> items{};
  std::vector<int64_t> times{};                   // Unix seconds: one an item, or none
  std::vector<std::string> actions{};             // one an item, for a model that reads them
  std::map<std::string, std::string> contexts{};  // by column, for a model that reads them
};

// Of the table of items: empty, text, a number, tags or a vector.
using Cell =
    std::variant<std::monostate, std::string, double, std::vector<std::string>, std::vector<float>>;

// A row of that table, or the cells of it that change.
struct Item {
  std::string id;
  std::map<std::string, Cell> cells{};  // by column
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

  // For similar(), in place of a user or a history. It reads `top` and `exclude` too.
  std::string item{};

  // Filters, for recommend() and similar(). docs/items.md describes them.
  std::optional<std::vector<std::string>> only{};
  std::string where{};               // such as "shelf==toys and price<20"
  std::map<std::string, int> cap{};  // by column: the most items that may share a value

  bool or_popular = false;          // for a user who is unknown, or a history with no known item
  std::vector<std::string> show{};  // the items' columns that the answer is to have
};

struct Answer {
  std::vector<std::string> items;    // the best first, or the candidates in their order
  std::vector<float> scores;         // [items, outputs], or one an item if there are no `outputs`
  std::vector<std::string> outputs;  // a ranking model's tasks or classes

  std::vector<std::string> unknown_items;  // of the request
  // The columns of actions or contexts whose values are missing or unknown, and were read as zeros.
  std::vector<std::string> unknown_features;

  std::map<std::string, std::vector<Cell>> columns;  // that were asked for: a cell an item
  bool popular = false;  // the items are the most popular ones, and the scores their shares
};

struct EngineOptions {
  std::string device = "cuda";  // or "cpu"
  std::string state_folder{};   // or a redis:// URL; if empty, `state` in the run's folder

  // Unset, they follow from the run and the free memory.
  std::optional<size_t> cache_bytes{}, host_cache_bytes{};
  int page_size = 32;                    // in tokens
  size_t event_bytes = size_t{4} << 30;  // the most memory that added events may take

  int max_batch = 128;
  int max_wait_microseconds = 0;  // for which a request may be held back to fill its batch
  int max_queue = 4096;
  int reload_milliseconds = 1000;  // between looks at the checkpoint; 0 for never

  // A table of items that is newer than the model's, as `hastu data items --out` writes it.
  std::string items_file{};

  std::string index = "exact";  // or "hnsw", an approximate search on the CPU
  int breadth = 64;             // candidates that an HNSW search keeps beyond those wanted

  int recent_users = 32768;  // whose vectors are kept, to answer again with no forward pass
};

// Any thread may call it, and calls that overlap share a batch. A wrong argument throws a
// std::invalid_argument, an unknown user or `item` a std::out_of_range, and the rest a
// std::runtime_error.
class Engine {
 public:
  explicit Engine(const std::string& run_folder, const EngineOptions& options = {});
  Engine(Engine&&) noexcept;
  Engine& operator=(Engine&&) noexcept;
  ~Engine();

  Answer recommend(Request request);
  Answer rank(Request request);
  Answer similar(Request request);

  // Each change is durable once its call returns. An answer has only what is unknown.
  Answer add_events(std::string user, History events);
  Answer add_items(const std::vector<Item>& items);
  Answer withdraw(const std::vector<std::string>& items);  // from recommend() and similar()
  Answer restore(const std::vector<std::string>& items);
  void erase_user(std::string user);

  // Takes up the run's checkpoint now. If this throws, the old model goes on serving.
  void reload();

 private:
  struct Inner;
  std::unique_ptr<Inner> inner_;
};

}  // namespace hastu
