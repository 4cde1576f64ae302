// Which columns are the user and the item: by name under a header, and otherwise by place.
#include <array>
#include <optional>

#include "data/log/evidence.h"
#include "data/log/time_column.h"

namespace hastu::data {
namespace {

// These name the user or the item only if no column has a better name. Beside one, they are a
// coarser or finer grouping, and raise no question.
bool is_last_resort(std::string_view name) {
  constexpr std::array<std::string_view, 6> kStems{"session", "username", "artist",
                                                   "content", "asin",     "business"};
  const std::string plain = plain_name(name.substr(name.rfind('.') + 1));
  return std::ranges::any_of(kStems,
                             [&](std::string_view stem) { return plain.starts_with(stem); });
}

// Asks if a second column could play the role too. "member" beside "user_id" could not, nor could a
// column whose values map one to one to those of the best.
void check_other_candidates(const Evidence& evidence, Role role, const std::vector<size_t>& named) {
  const Header& header = evidence.header;
  const size_t best = named.front();
  const auto says_id = [&](size_t index) {
    return plain_name(header.fields[index]).ends_with("id");
  };
  for (const size_t other : std::span(named).subspan(1)) {
    if (other >= evidence.own_columns || is_last_resort(header.fields[other])) continue;
    if (says_id(best) && !says_id(other)) continue;
    if (evidence.distinct(other) == 1 && evidence.distinct(best) > 1) continue;
    if (evidence.determines(best, other) && evidence.determines(other, best)) continue;
    return evidence.doubt(
        name_of(role), Message("both {} and {} could be the {}; pass {} or {}", header.label(best),
                               header.label(other), name_of(role), evidence.choice(role, best),
                               evidence.choice(role, other)));
  }
}

std::nullopt_t ask_for_id(const Evidence& evidence, const Message& question) {
  Questions& questions = evidence.questions;
  questions.ask(questions.has("no ID") ? "no second ID" : "no ID",
                Message("{}: {}", evidence.header.file_name, question));
  return std::nullopt;
}

std::optional<Column> id_column(const Evidence& evidence, Role role, const std::string& wanted) {
  const Header& header = evidence.header;
  if (!wanted.empty()) return evidence.column(header.require(role, wanted));
  if (!header.has_names) {
    // pandas writes its index first, under no number.
    const bool has_index = header.fields[0].empty() && header.fields[1] == "0" &&
                           evidence.width() > 2 && !evidence.cell(0, 0).empty();
    Column column = evidence.column((role == Role::kUser ? 0 : 1) + (has_index ? 1 : 0));
    column.is_by_place = !has_index;
    if (!evidence.mostly(column.index, resembles_date)) return column;
    return ask_for_id(
        evidence, Message("column {} holds dates, not {} IDs; say which column is which with {}",
                          column.label, name_of(role),
                          option("columns", "user=NUMBER,item=NUMBER,time=NUMBER")));
  }
  std::vector<size_t> named = header.named_columns(role);
  if (named.empty()) named = header.loosely_named_columns(role);
  std::ranges::stable_partition(named, [&](size_t index) { return index < evidence.own_columns; });
  if (named.empty()) {
    return ask_for_id(evidence, Message("no {} column among {}; choose one with {}", name_of(role),
                                        header.listing(),
                                        option("columns", std::string(name_of(role)) + "=NAME")));
  }
  header.unique(role, named.front());
  check_other_candidates(evidence, role, named);
  return evidence.column(named.front());
}

bool counts_the_rows(const Evidence& evidence) {
  for (size_t row = 0; row < evidence.rows.size(); ++row) {
    const size_t first = evidence.cell(0, 0) == "0" ? 0 : 1;
    if (evidence.cell(row, 0) != std::to_string(first + row)) return false;
  }
  return evidence.rows.size() >= 3 && evidence.width() >= 3;
}

bool is_capitals_and_digits(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return is_digit(c) || (c >= 'A' && c <= 'Z'); });
}

// Whether an ID says what it is: u17, user_17, item-3, or one of Amazon's.
bool spells_role(Role role, std::string_view id) {
  const std::string stem = plain_name(before(id, "0123456789"));
  if (has_digit(id) && (usual_name_rank(role, stem) || stem == (role == Role::kUser ? "u" : "i")))
    return true;
  if (!is_capitals_and_digits(id)) return false;
  return role == Role::kUser ? id.size() >= 11 && id.starts_with('A')
                             : id.size() == 10 && id.starts_with("B0");
}

bool spells_role(const Evidence& evidence, Role role, size_t index) {
  return evidence.mostly(index, [&](std::string_view id) { return spells_role(role, id); });
}

std::optional<Layout::Spare> likeliest_spare(const Evidence& evidence, const Layout& layout) {
  const std::vector<size_t> used = layout.used();
  const auto is_fraction = [](std::string_view value) {
    return contains(value, ".") && parse_finite(value);
  };
  std::optional<Layout::Spare> best;
  for (size_t index = 0; index < evidence.width(); ++index) {
    if (std::ranges::binary_search(used, index)) continue;
    const bool could_be_id =
        !evidence.mostly(index, is_fraction) && !evidence.mostly(index, resembles_date);
    const Layout::Spare spare{index, could_be_id ? evidence.distinct(index) : 0,
                              !evidence.determines(index, layout.user.index)};
    if (!best ||
        std::pair(spare.is_shared, spare.distinct) > std::pair(best->is_shared, best->distinct))
      best = spare;
  }
  return best;
}

}  // namespace

void choose_ids(const Evidence& evidence, Layout& layout) {
  const std::optional<Column> user = id_column(evidence, Role::kUser, evidence.request.user);
  const std::optional<Column> item = id_column(evidence, Role::kItem, evidence.request.item);
  if (!user && !item) {
    layout.user.index = layout.item.index = SIZE_MAX;
    choose_time(evidence, layout);
    evidence.questions.raise();
  }
  layout.user = user ? *user : *item;
  layout.item = item ? *item : *user;
}

void check_id_places(const Evidence& evidence, Layout& layout) {
  if ((!layout.user.is_by_place && !layout.item.is_by_place) || evidence.questions.has("no ID"))
    return;
  layout.spare = likeliest_spare(evidence, layout);
  const std::string first_row = list_of([&] {
    Fields cited;
    for (const std::string& field : evidence.rows.empty() ? Fields() : evidence.rows.front())
      cited.push_back(cite(field));
    return cited;
  }());
  const auto doubt = [&](const Message& reason, std::string_view otherwise) {
    evidence.doubt("places",
                   Message("there is no header, and {}. The first row has {}; name the columns as "
                           "in {}, or pass {} if they are in their usual places",
                           reason, first_row, option("columns", otherwise),
                           option("columns", "user=1,item=2")));
  };
  if (layout.user.is_by_place && layout.spare && counts_the_rows(evidence)) {
    return doubt(
        Message("column 1 is a row number, unless a row is a user and their items, which {} reads",
                option("lists", "rows")),
        "user=2,item=3");
  }
  if (layout.user.is_by_place && layout.item.is_by_place &&
      !spells_role(evidence, Role::kUser, 0) && !spells_role(evidence, Role::kItem, 1) &&
      (spells_role(evidence, Role::kItem, 0) || spells_role(evidence, Role::kUser, 1))) {
    return doubt("the IDs of the first two columns look swapped", "user=2,item=1");
  }
  // An ISBN has ten digits too, but those of a log lie far apart.
  const auto near_the_first = [&](size_t index) {
    return evidence.all(index, [&](std::string_view value) {
      const std::optional<Time> time = parse_time(value);
      const std::optional<Time> first = parse_time(evidence.cell(0, index));
      return is_surely_time(value) && first && time && value[0] != '0' &&
             std::abs(time->seconds() - first->seconds()) < 800'000'000;
    });
  };
  const bool has_real_times = layout.time && evidence.mostly(layout.time->index, is_surely_time);
  if (evidence.width() < 3 || has_real_times) return;
  if (layout.user.is_by_place && near_the_first(0))
    return doubt("column 1 looks like Unix times", "time=1,user=2,item=3");
  if (layout.item.is_by_place && near_the_first(1))
    return doubt("column 2 looks like Unix times", "user=1,time=2,item=3");
}

}  // namespace hastu::data
