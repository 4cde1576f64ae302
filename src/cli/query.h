// What `recommend`, `rank` and `similar` share: opening the model, the options that say whose
// history to read, and printing an answer.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/device_options.h"
#include "cli/item_options.h"
#include "infer/responder.h"
#include "store/stored_model.h"

namespace hastu::cli {

struct OpenModel {
  Device device;
  store::StoredModel stored;
  data::Interactions log;  // of the users who will be asked about

  const data::IdMap& item_ids() const;  // with those that only its table has
  int32_t items_with_vectors() const;   // which are the first of those

  // It takes the vocabulary and the log.
  infer::Responder load(infer::Limits limits) &&;
};

class ModelOptions {
 public:
  void add_to(CLI::App& command);  // after any options for reading a log

  const std::string& folder() const { return folder_; }
  std::vector<std::string> shown() const;  // the columns of --show

  // The files are read while the GPU starts.
  using LogReader = std::function<data::Interactions(const store::StoredModel&)>;
  OpenModel open(const LogReader& read_log = {}) const;
  void require_retrieval(const OpenModel& model) const;

  void print(infer::Action action, const model::ModelConfig& config, const Request& request,
             const Answer& answer) const;

 private:
  std::string folder_;
  std::vector<std::string> show_;
  bool json_ = false;
  ItemOptions items_;
  DeviceOptions device_;
};

class HistoryOptions {
 public:
  struct Choices {
    CLI::Option* user;
    CLI::Option* history;
  };
  Choices add_to(CLI::App& command);

  bool names_a_history() const { return user_ || !history_.empty(); }

  // The events of --user, and no others. Throws an InputError if there is no such user.
  data::Interactions read_log(const store::StoredModel& stored) const;

  // Whose history, and when. It says on stderr what is assumed.
  Request request_for(const OpenModel& model) const;

 private:
  History history_for(const OpenModel& model) const;

  std::optional<std::string> user_;
  std::vector<std::string> history_, actions_, contexts_;
  std::vector<int64_t> times_;
  std::optional<int64_t> query_time_;
};

// Tells the caller whether all users' IDs, and all items', spell whole numbers in the plain way.
void tell_id_kinds(infer::Responder& responder);

// --include-seen and --exclude-seen. Without either, `include_seen` stays unset.
void add_seen_flags(CLI::App& command, std::optional<bool>& include_seen);

// Says on stderr what the model does not know of the request.
void note_unknown(infer::Action action, const model::ModelConfig& config, const Request& request,
                  const Answer& answer);

data::Interactions read_unerased_histories(const store::StoredModel& stored);

}  // namespace hastu::cli
