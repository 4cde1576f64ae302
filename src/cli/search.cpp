#include "cli/search.h"

#include <algorithm>
#include <iostream>
#include <limits>
#include <utility>

#include "cli/answer_table.h"
#include "cli/id_list.h"
#include "core/stopwatch.h"
#include "core/text.h"
#include "infer/items/capped.h"

namespace hastu::cli {
namespace {

constexpr int kItemsPerChunk = 1 << 18;  // so many are held at a time, of all answers
constexpr int kAskersPerChunk = 1 << 12;
constexpr int kAskersPerPass = 256;
constexpr double kSecondsBetweenNotes = 5;

void note_too_few(const infer::Catalogue& catalogue, const Request& request, bool is_filtered) {
  std::cerr << "fewer items than --top are left to recommend: the catalogue has "
            << catalogue.known() << (is_filtered ? ", not all of which pass the filters" : "")
            << (request.include_seen.value_or(true) ? "\n" : ", and seen ones are left out\n");
}

}  // namespace

void SearchOptions::add_to(CLI::App& command) {
  command.add_option("--top", top_, "Items an answer")
      ->check(CLI::Range(1, std::numeric_limits<int>::max()).description(""))
      ->capture_default_str();
  command.add_option("--out", out_, "Write a table of the answers, and print none")
      ->type_name("FILE.csv|FILE.parquet")
      ->excludes("--json");
  const auto add_filter = [&](const char* name, auto& value, const char* type, const char* help) {
    command.add_option(name, value, help)
        ->type_name(type)
        ->allow_extra_args(false)
        ->group("Filters");
  };
  add_filter("--exclude", exclude_, "ID,ID,...", "Items never to recommend; may be repeated");
  add_filter("--only", only_, "FILE", "The only items to recommend, with an ID a line");
  add_filter("--where", where_, "TEST", "On the items' columns: \"shelf==toys and price<20\"");
  add_filter("--cap", caps_, "COLUMN=N", "At most N items that share a value; may be repeated");
}

void SearchOptions::answer(infer::Action action, const ModelOptions& options, OpenModel model,
                           Request request, int64_t count, const Asker& asker) const {
  if (out_) data::check_table_path(*out_);
  complete(model, request);
  const Readers readers = model.stored.readers();
  const int64_t searched = int64_t{top_} * (caps_.empty() ? 1 : infer::kSearchedForACap);
  infer::Responder responder =
      std::move(model).load({.batch = count > 1 ? kAskersPerPass : 1,
                             .top = static_cast<int>(std::min<int64_t>(searched, INT32_MAX))});
  if (only_) keep_only(responder.catalogue());
  tell_id_kinds(responder);
  std::optional<AnswerTable> table;
  if (out_) table.emplace(*out_, action, request, responder.catalogue().columns(), readers);

  const model::ModelConfig& config = responder.trained().model->config();
  const int64_t chunk = std::clamp(kItemsPerChunk / top_, 1, kAskersPerChunk);
  bool has_warned = false;
  Stopwatch since_note;
  for (int64_t done = 0; done < count && std::cout;) {
    std::vector<Request> requests(std::min(chunk, count - done), request);
    for (int64_t index = 0; index < std::ssize(requests); ++index) {
      asker(done + index, requests[index]);
    }
    const std::vector<Answer> answers = responder.answer(action, requests);
    // What is unknown of the first request stands for all.
    if (done == 0) note_unknown(action, config, requests[0], answers[0]);
    for (size_t index = 0; index < answers.size(); ++index, ++done) {
      if (std::ssize(answers[index].items) < top_ && !std::exchange(has_warned, true)) {
        note_too_few(responder.catalogue(), request, only_ || where_ || !caps_.empty());
      }
      if (table) {
        table->add(requests[index], answers[index]);
      } else {
        options.print(action, config, requests[index], answers[index]);
      }
    }
    if (since_note.seconds() < kSecondsBetweenNotes) continue;
    std::cerr << done << " of " << count
              << (action == infer::Action::kSimilar ? " items\n" : " users\n");
    since_note.restart();
  }
  if (table) table->finish();
}

void SearchOptions::complete(const OpenModel& model, Request& request) const {
  request.top = top_;
  request.exclude = read_id_list("exclude", exclude_, model.item_ids());
  request.where = where_.value_or("");
  for (const std::string& cap : caps_) {
    const size_t equals = cap.rfind('=');
    const std::optional<int> most = parse_as<int>(trim(std::string_view(cap).substr(equals + 1)));
    if (equals == cap.npos || !most) {
      throw InputError("{} takes COLUMN=N, got {}", option("cap"), cite(cap));
    }
    request.cap[std::string(trim(std::string_view(cap).substr(0, equals)))] = *most;
  }
}

// Once for all requests, which is faster than a list in each.
void SearchOptions::keep_only(infer::Catalogue& catalogue) const {
  const auto is_known = [&](std::string_view id) { return catalogue.find(id).has_value(); };
  std::vector<int32_t> items;
  std::vector<std::string> unknown;
  for (const std::string& id : read_id_file(*only_, data::Role::kItem, is_known)) {
    if (const std::optional<int32_t> item = catalogue.find(id)) {
      items.push_back(*item);
    } else {
      unknown.push_back(cite(id));
    }
  }
  if (items.empty() && !unknown.empty()) {
    throw InputError(
        "the model knows none of the items of {}, such as {}. Spell them as the log does, like {}; "
        "a new item needs a model that was trained with {}",
        option("only"), unknown.front(), cite(catalogue.id(0)), option("items"));
  }
  if (!unknown.empty()) {
    std::cerr << "unknown to the model, and left out of --only: " << list_of(unknown) << '\n';
  }
  catalogue.offer_only(items);
}

}  // namespace hastu::cli
