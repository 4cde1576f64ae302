#include "state/event_table.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "data/columns/table_writer.h"
#include "data/log/action_spelling.h"

namespace hastu::state {
namespace {

using data::Field, data::Value;

Value text_or_null(std::string_view text) {
  return text.empty() ? Value() : Value::of_text(text);
}

class EventRows {
 public:
  EventRows(const std::filesystem::path& path, EventColumns columns, const data::Interactions& log,
            std::span<const Post> posts)
      : columns_(std::move(columns)), log_(log) {
    for (const Post& post : posts) {
      // A model that reads no actions takes them even so, for a later one.
      if (columns_.actions.empty() && !post.events.actions.empty()) columns_.actions = {"action"};
      for (const auto& [column, value] : post.events.contexts) posted_[post.user][column] = value;
    }
    // A context can be the user's own column.
    std::erase(columns_.contexts, columns_.user);
    std::erase(columns_.contexts, "user");
    std::vector<Field> fields{{columns_.user, Field::Type::kText},
                              {columns_.item, Field::Type::kText}};
    if (!columns_.time.empty()) fields.push_back({columns_.time, Field::Type::kInteger});
    for (const auto* names : {&columns_.actions, &columns_.contexts}) {
      for (const std::string& name : *names) fields.push_back({name, Field::Type::kText});
    }
    writer_ = data::create_table(path, std::move(fields), Readers::only_owner());
  }

  void add_logged(int32_t user) {
    const auto value_of = [](const data::Feature& feature, int64_t event) {
      return feature.ids[feature.values[event]];
    };
    begin_user(log_.user_ids[user]);
    for (int64_t event = log_.offsets[user]; event < log_.offsets[user + 1]; ++event) {
      add(log_.item_ids[log_.items[event]], log_.has_times() ? log_.times[event] : 0,
          [&](size_t part) {
            if (part > 0) return value_of(log_.details[part - 1], event);
            return log_.actions ? value_of(*log_.actions, event) : std::string_view();
          });
    }
  }

  void add_post(const Post& post) {
    const History& events = post.events;
    begin_user(post.user);
    for (size_t event = 0; event < events.items.size(); ++event) {
      add(events.items[event], events.times[event], [&](size_t part) -> std::string_view {
        if (events.actions.empty()) return {};
        const std::string_view action = events.actions[event];
        return columns_.actions.size() > 1 ? data::part_of_action(action, part) : action;
      });
    }
  }

  int64_t finish() {
    writer_->finish();
    return rows_;
  }

 private:
  void begin_user(std::string_view user) {
    user_ = user;
    contexts_.assign(columns_.contexts.size(), Value());
    if (contexts_.empty()) return;
    const std::optional<int32_t> logged = log_.user_ids.find(user);
    const auto posted = posted_.find(user);
    for (size_t index = 0; index < contexts_.size(); ++index) {
      const std::string& name = columns_.contexts[index];
      const auto context = std::ranges::find(log_.contexts, name, &data::Feature::name);
      if (posted != posted_.end() && posted->second.contains(name)) {
        contexts_[index] = text_or_null(posted->second.at(name));
      } else if (logged && context != log_.contexts.end()) {
        contexts_[index] = text_or_null(context->ids[context->values[*logged]]);
      }
    }
  }

  template <class ActionPart>
  void add(std::string_view item, int64_t time, ActionPart action_part) {
    row_ = {Value::of_text(user_), Value::of_text(item)};
    if (!columns_.time.empty()) row_.push_back(Value::of_integer(time));
    for (size_t part = 0; part < columns_.actions.size(); ++part) {
      row_.push_back(text_or_null(action_part(part)));
    }
    row_.insert(row_.end(), contexts_.begin(), contexts_.end());
    writer_->add(row_);
    ++rows_;
  }

  EventColumns columns_;
  const data::Interactions& log_;
  std::unordered_map<std::string_view, std::map<std::string_view, std::string_view>> posted_;
  std::unique_ptr<data::TableWriter> writer_;
  std::string_view user_;
  std::vector<Value> contexts_, row_;
  int64_t rows_ = 0;
};

}  // namespace

int64_t write_events(const std::filesystem::path& path, EventColumns columns,
                     const data::Interactions& log, bool with_log, std::span<const Post> posts) {
  EventRows rows(path, std::move(columns), log, posts);
  for (int32_t user = 0; with_log && user < log.user_count(); ++user) rows.add_logged(user);
  for (const Post& post : posts) rows.add_post(post);
  return rows.finish();
}

}  // namespace hastu::state
