#include "data/log/read_options.h"

#include "core/text.h"

namespace hastu::data {
namespace {

// The first enumerator is the default.
template <class Choice>
Choice parse_choice(const JsonField& fields, std::string_view key) {
  const JsonField field = fields.get(key, choice_name(Choice{}));
  const std::optional<Choice> choice = choice_named<Choice>(field.text());
  if (!choice) field.fail("is the unknown " + cite(field.text()));
  return *choice;
}

}  // namespace

Json json_of(const ReadOptions& options) {
  return {{"columns", options.columns},
          {"ties", choice_name(options.ties)},
          {"time_format", choice_name(options.time_format)},
          {"missing", choice_name(options.missing)},
          {"min_user_events", options.minimum.user_events},
          {"min_item_events", options.minimum.item_events},
          {"dataset", options.dataset},
          {"needs_labels", options.needs_labels},
          {"time_pattern", options.time_pattern},
          {"encoding", options.encoding},
          {"header", choice_name(options.header)},
          {"quotes", choice_name(options.quotes)},
          {"lists", choice_name(options.lists)},
          {"ids", choice_name(options.ids)},
          {"first_reading", options.first_reading}};
}

ReadOptions parse_read_options(const JsonField& fields) {
  return {.columns = fields["columns"].text(),
          .ties = parse_choice<Ties>(fields, "ties"),
          .time_format = parse_choice<TimeFormat>(fields, "time_format"),
          .missing = parse_choice<Missing>(fields, "missing"),
          .minimum = {.user_events = fields.get("min_user_events", 1).integer(),
                      .item_events = fields.get("min_item_events", 1).integer()},
          .dataset = fields.get("dataset", "").text(),
          .needs_labels = fields.get("needs_labels", false).boolean(),
          .time_pattern = fields.get("time_pattern", "").text(),
          .encoding = fields.get("encoding", "").text(),
          .header = parse_choice<HeaderRow>(fields, "header"),
          .quotes = parse_choice<Quotes>(fields, "quotes"),
          .lists = parse_choice<Lists>(fields, "lists"),
          .ids = parse_choice<Ids>(fields, "ids"),
          .first_reading = fields.get("first_reading", true).boolean()};
}

}  // namespace hastu::data
