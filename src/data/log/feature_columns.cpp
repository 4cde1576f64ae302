#include "data/log/feature_columns.h"

#include <fmt/format.h>

#include "core/text.h"
#include "data/datasets/named_sets.h"

namespace hastu::data {
namespace {

using Source = ContextColumn::Source;

constexpr size_t kMovieLensRating = 2;  // user, item, rating, time

class FeatureChooser {
 public:
  FeatureChooser(const Header& header, const ColumnRequest& request, size_t user, bool spare_third)
      : header_(header),
        request_(request),
        set_(request.set),
        user_(user),
        spare_third_(spare_third) {}

  FeatureColumns choose() && {
    const bool open_label = !request_.label && (request_.needs_labels || !request_.action);
    const Formula usual =
        set_ != nullptr && (open_label || !request_.action) ? of_set() : Formula();
    if (request_.label) {
      chosen_.label = bind(Role::kLabel, *request_.label);
    } else if (open_label) {
      chosen_.label = usual;
    }
    if (request_.needs_labels && !chosen_.label) chosen_.label = find_label();

    if (request_.action) {
      chosen_.action = bind(Role::kAction, *request_.action);
      chosen_.action_name = chosen_.action.name();
    } else if (usual) {
      if (request_.label) chosen_.action = usual;
      chosen_.action_name = set_->actions.name;
    } else {
      chosen_.action_name = chosen_.label.name();
    }

    if (request_.details) add_details(*request_.details);
    if (request_.contexts) {
      for (const std::string& name : *request_.contexts) add_requested_context(name);
    } else if (set_ != nullptr) {
      add_contexts_of_set();
    }
    return std::move(chosen_);
  }

 private:
  std::optional<size_t> find(Role role, const std::string& wanted) const {
    if (!header_.has_names && spare_third_ && plain_name(wanted) == "rating")
      return kMovieLensRating;
    return header_.find(role, wanted);
  }

  // A column that is given by number takes its name from the header.
  std::string name_for(const std::string& wanted, size_t index) const {
    return column_number(wanted) ? header_.label(index) : wanted;
  }

  Formula bind(Role role, Formula formula) const {
    for (Term& term : formula.terms) {
      const std::optional<size_t> found = find(role, term.column);
      const size_t index = found ? *found : header_.require(role, term.column);
      term.index = index;
      term.column = name_for(term.column, index);
    }
    return formula;
  }

  Formula find_label() const {
    if (request_.label)
      header_.fail(Message("ranking needs labels, but {} has label=none", option("columns")));
    const std::vector<size_t> named = header_.named_columns(Role::kLabel);
    if (header_.has_names && !named.empty()) {
      const size_t index = header_.unique(Role::kLabel, named.front());
      return {{{.column = plain_name(header_.fields[index]), .index = index}}};
    }
    header_.fail(
        Message("ranking needs labels: choose them as in {}, \"label=rating>=4\" or "
                "label=is_click+is_like. {}",
                option("columns", "label=clicked"), header_.contents()));
  }

  // The named set's action and label, or no formula if the file has none of its columns.
  Formula of_set() {
    Formula formula;
    std::vector<std::string> absent;
    for (const std::string& name : set_->tasks) {
      Term& term =
          formula.terms.emplace_back(Term{.column = name, .index = find(Role::kLabel, name)});
      if (set_->kind == NamedSet::Kind::kWholeStars) term.kind = Term::Kind::kWholeStars;
      if (set_->kind == NamedSet::Kind::kHalfStars) term.kind = Term::Kind::kHalfStars;
      if (!term.index) absent.push_back(name);
    }
    if (absent.size() == formula.terms.size()) {
      note_absent("the action and label", absent, "");
      return {};
    }
    note_absent("label columns", absent, ", and so always 0");
    return formula;
  }

  void add_details(const std::vector<std::string>& names) {
    if (!names.empty() && chosen_.action_name.empty()) {
      header_.fail(Message("an event's details go with its action; name that too, as in {}",
                           option("columns", "action=event,detail=device+page")));
    }
    for (const std::string& name : names) {
      chosen_.details.push_back(bind(Role::kDetail, {{{.column = name}}}).terms.front());
    }
  }

  std::optional<ContextColumn> find_context(const std::string& wanted) const {
    if (const std::optional<size_t> index = find(Role::kContext, wanted)) {
      return {{name_for(wanted, *index), *index == user_ ? Source::kUserId : Source::kRow, *index}};
    }
    const std::string plain = plain_name(wanted);
    if (plain == "user" || plain == "userid") return {{wanted, Source::kUserId}};
    const Header table{.fields = request_.user_columns};
    if (const auto index = table.find_name(wanted)) return {{wanted, Source::kUserTable, *index}};
    return std::nullopt;
  }

  void add_requested_context(const std::string& wanted) {
    if (const auto context = find_context(wanted)) return chosen_.contexts.push_back(*context);
    const std::vector<std::string>& more = request_.user_columns;
    header_.fail(Message("{}: no such column. {}{}", option("columns", "context=" + wanted),
                         header_.contents(),
                         more.empty() ? "" : "; the file of users has " + list_of(more)));
  }

  void add_contexts_of_set() {
    std::vector<std::string> absent;
    for (const NamedFeature& feature : set_->contexts) {
      if (const auto context = find_context(feature.name)) {
        chosen_.contexts.push_back(*context);
      } else {
        absent.push_back(feature.name);
      }
    }
    note_absent("contexts", absent, ", and so left out");
  }

  void note_absent(std::string_view what, const std::vector<std::string>& names,
                   std::string_view outcome) {
    if (names.empty()) return;
    chosen_.absences.push_back(
        fmt::format("{} of {} absent here{}: {}", what, set_->name, outcome, list_of(names)));
  }

  const Header& header_;
  const ColumnRequest& request_;
  const NamedSet* set_;
  size_t user_;
  bool spare_third_;
  FeatureColumns chosen_;
};

}  // namespace

std::vector<size_t> FeatureColumns::used() const {
  std::vector<size_t> indices;
  for (const Formula* formula : {&label, &action}) {
    for (const Term& term : formula->terms) {
      if (term.index) indices.push_back(*term.index);
    }
  }
  for (const Term& detail : details) indices.push_back(detail.index.value_or(0));
  for (const ContextColumn& context : contexts) {
    if (context.source == Source::kRow) indices.push_back(context.index);
  }
  return indices;
}

std::string FeatureColumns::description() const {
  std::string text;
  if (!action_name.empty()) text += ", action=" + action_name;
  for (const Term& detail : details) {
    text.append(&detail == details.data() ? ", detail=" : "+").append(detail.column);
  }
  if (label) text += ", label=" + label.name();
  for (const ContextColumn& context : contexts) {
    text.append(&context == contexts.data() ? ", context=" : "+").append(context.name);
  }
  return text;
}

FeatureColumns choose_features(const Header& header, const ColumnRequest& request, size_t user,
                               bool spare_third) {
  return FeatureChooser(header, request, user, spare_third).choose();
}

}  // namespace hastu::data
