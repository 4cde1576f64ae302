#include "state/change.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nettle/sha2.h>
#include <nettle/version.h>

#include <array>
#include <set>
#include <span>

#include "core/json.h"
#include "core/xxh3.h"

namespace hastu::state {
namespace {

constexpr size_t kChecksumDigits = 16;
constexpr size_t kKeyBytes = 16;

// `kind` keeps a user and an item of one name apart.
std::string key_of(uint8_t kind, std::string_view text) {
  sha256_ctx hash;
  sha256_init(&hash);
  sha256_update(&hash, 1, &kind);
  sha256_update(&hash, text.size(), reinterpret_cast<const uint8_t*>(text.data()));
  std::array<uint8_t, SHA256_DIGEST_SIZE> digest{};
#if NETTLE_VERSION_MAJOR < 4
  sha256_digest(&hash, digest.size(), digest.data());
#else
  sha256_digest(&hash, digest.data());
#endif
  return fmt::format("{:02x}", fmt::join(std::span(digest).first(kKeyBytes), ""));
}

std::string body_of(const Json& json) {
  const std::optional<std::string> text = json.dump_exactly();
  if (!text) throw InputError("an ID is not valid UTF-8, and so cannot be stored");
  return checksum_of(*text) + *text;
}

Entry encode(const Post& post) {
  const History& events = post.events;
  Json json{{"user", post.user}, {"items", events.items}, {"times", events.times}};
  if (!events.actions.empty()) json["actions"] = events.actions;
  if (!events.contexts.empty()) json["contexts"] = events.contexts;
  if (post.stamped) json["stamped"] = true;
  if (post.log_end.events > 0) json["logged"] = post.log_end.events;
  if (post.log_end.time != kNever) json["logged_until"] = post.log_end.time;
  return {key_of_user(post.user), false, body_of(json)};
}

Entry encode(const Erasure& erasure) {
  return {erasure.user_key, true,
          body_of({{"erased", erasure.user_key}, {"until", erasure.until}})};
}

Entry encode(const ItemChange& change) {
  Json json{{"item", change.item}};
  std::set<std::string> columns;
  if (!change.cells.empty()) {
    json["cells"] = change.cells;
    for (const auto& [column, cell] : JsonField::parse(change.cells, "an item's row").members()) {
      columns.insert(column);
    }
  }
  if (change.withdrawn) json["withdrawn"] = *change.withdrawn;
  const Json subject{
      {"item", change.item}, {"columns", columns}, {"withdraws", change.withdrawn.has_value()}};
  return {key_of('i', subject.dump()), true, body_of(json)};
}

Post post_in(const JsonField& fields) {
  Post post{.user = fields["user"].text(),
            .stamped = fields.get("stamped", false).boolean(),
            .log_end = {.events = fields.get("logged", 0).integer(0),
                        .time = fields.get("logged_until", kNever).integer()}};
  History& events = post.events;
  const auto list = [&](const char* name) { return fields.get(name, Json::array()).items(); };
  for (const JsonField& item : list("items")) events.items.push_back(item.text());
  for (const JsonField& time : list("times")) events.times.push_back(time.integer());
  for (const JsonField& action : list("actions")) events.actions.push_back(action.text());
  for (const auto& [column, value] : fields.get("contexts", Json::object()).members()) {
    events.contexts[column] = value.text();
  }
  if (events.times.size() != events.items.size() || events.actions.size() > events.items.size()) {
    throw InputError("a post must have a time for each item, and no more actions than items");
  }
  if (!events.actions.empty()) events.actions.resize(events.items.size());
  return post;
}

}  // namespace

std::string key_of_user(std::string_view user) {
  return key_of('u', user);
}

Entry entry_of(const Change& change) {
  return std::visit([](const auto& one) { return encode(one); }, change);
}

Change change_in(std::string_view body) {
  const std::string_view text = body.substr(std::min(body.size(), kChecksumDigits));
  if (!body.starts_with(checksum_of(text))) throw InputError("it fails its checksum");
  const JsonField fields = JsonField::parse(text, "the change");
  if (fields.has("user")) return post_in(fields);
  if (fields.has("erased")) return Erasure{fields["erased"].text(), fields["until"].integer()};
  ItemChange change{.item = fields["item"].text(), .cells = fields.get("cells", "").text()};
  if (fields.has("withdrawn")) change.withdrawn = fields["withdrawn"].boolean();
  return change;
}

Post parse_post(std::string_view json) {
  return post_in(JsonField::parse(json, "the post"));
}

std::string checksum_of(std::string_view text) {
  return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size()));
}

}  // namespace hastu::state
