#include "data/log/id_notes.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>

#include "core/text.h"
#include "data/log/column_names.h"
#include "data/placeholders.h"

namespace hastu::data {
namespace {

// Judges the shape of each sequence, which is enough to tell Latin-1 and its kin from UTF-8.
bool is_not_utf8(std::string_view text) {
  int owed = 0;  // continuation bytes
  for (const unsigned char byte : text) {
    const int ones = std::countl_one(byte);
    if ((ones == 1) != (owed > 0) || ones > 4) return true;
    owed = ones == 1 ? owed - 1 : std::max(ones - 1, 0);
  }
  return owed > 0;
}

bool has_byte_order_mark(std::string_view id) {
  return id.starts_with(kByteOrderMark);
}

struct Flaw {
  bool (*shows_in)(std::string_view);
  std::string_view what;
};
constexpr std::array<Flaw, 3> kFlaws{
    {{is_rounded_number, "that a spreadsheet seems to have rounded, and so perhaps merged"},
     {is_not_utf8, "that are not UTF-8, which JSON cannot spell"},
     {has_byte_order_mark, "that start with a byte-order mark, as where files were joined"}}};

void note_flaws(Role role, const IdMap& ids, std::vector<std::string>& notes) {
  for (const Flaw& flaw : kFlaws) {
    int32_t count = 0;
    int32_t first = 0;
    for (int32_t index = 0; index < ids.size(); ++index) {
      if (flaw.shows_in(ids[index]) && count++ == 0) first = index;
    }
    if (count == 0) continue;
    notes.push_back(fmt::format("{} IDs {}: {}, such as {}", name_of(role), flaw.what, count,
                                cite(ids[first])));
  }
}

std::string placeholder_note(Role role, std::string_view id, int64_t events) {
  return fmt::format("{} counts as one {}, with {} of the events; --missing skip leaves it out",
                     cite(id), name_of(role), events);
}

}  // namespace

std::vector<std::string> notes_on_ids(const Interactions& log) {
  std::vector<std::string> notes;
  for (int32_t user = 0; user < log.user_count(); ++user) {
    const std::string_view id = log.user_ids[user];
    if (is_placeholder(id)) notes.push_back(placeholder_note(Role::kUser, id, log.length(user)));
  }
  for (int32_t item = 0; item < log.item_count(); ++item) {
    const std::string_view id = log.item_ids[item];
    if (!is_placeholder(id)) continue;
    notes.push_back(placeholder_note(Role::kItem, id, std::ranges::count(log.items, item)));
  }
  note_flaws(Role::kUser, log.user_ids, notes);
  note_flaws(Role::kItem, log.item_ids, notes);
  return notes;
}

}  // namespace hastu::data
