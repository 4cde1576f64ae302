// What `recommend` and `rank` share: the options that say whose history to read, opening the
// model, and printing an answer.
#pragma once

#include <CLI/CLI.hpp>
#include <optional>
#include <string>
#include <vector>

#include "cli/device_options.h"
#include "infer/responder.h"
#include "store/stored_model.h"

namespace hastu::cli {

struct OpenModel {
  Device device;
  store::StoredModel stored;
  data::Interactions log;  // of the users who will be asked about

  // It takes the vocabulary and the log.
  infer::Responder load(infer::Limits limits) &&;
};

class QueryOptions {
 public:
  struct Choices {
    CLI::Option* user;
    CLI::Option* history;
  };
  Choices add_to(CLI::App& command);

  const std::string& folder() const { return folder_; }
  bool names_a_history() const { return user_ || !history_.empty(); }

  // With the events of --user, and no others. The files are read while the GPU starts.
  OpenModel open() const;

  // Whose history, and when. It says on stderr what is assumed.
  Request request_for(const OpenModel& model) const;

  void print(infer::Action action, const model::ModelConfig& config, const Request& request,
             const Answer& answer) const;

 private:
  History history_for(const store::StoredModel& stored) const;

  std::string folder_;
  std::optional<std::string> user_;
  std::vector<std::string> history_, actions_, contexts_;
  std::vector<int64_t> times_;
  std::optional<int64_t> query_time_;
  bool json_ = false;
  DeviceOptions device_;
};

// --include-seen and --exclude-seen. Without either, `include_seen` stays unset.
void add_seen_flags(CLI::App& command, std::optional<bool>& include_seen);

// Says on stderr what the model does not know of the request.
void note_unknown(infer::Action action, const model::ModelConfig& config, const Request& request,
                  const Answer& answer);

}  // namespace hastu::cli
