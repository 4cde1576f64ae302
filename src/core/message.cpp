#include "core/message.h"

#include <algorithm>
#include <stdexcept>

namespace hastu {
namespace {

std::string as_in_command(const Term& term) {
  if (term.kind != Term::Kind::kOption && term.kind != Term::Kind::kSwitch) return term.name;
  std::string flag = "--" + term.name;
  std::ranges::replace(flag, '_', '-');
  if (term.value.empty()) return flag;
  const bool redirects = term.value.find_first_of("<>") != std::string::npos;  // in a shell
  return flag + (redirects ? " '" + term.value + "'" : ' ' + term.value);
}

}  // namespace

Message& Message::operator+=(const Message& more) {
  terms_.insert(terms_.end(), more.terms_.begin(), more.terms_.end());
  return *this;
}

std::string Message::text() const {
  return text([](const Term&) { return std::nullopt; });
}

std::string Message::text(const Spelling& spelling) const {
  std::string result;
  for (const Term& term : terms_) {
    result +=
        term.kind == Term::Kind::kText ? term.name : spelling(term).value_or(as_in_command(term));
  }
  return result;
}

void Message::fill(std::string_view pattern, std::initializer_list<Message> parts) {
  size_t next = 0;
  for (size_t open = pattern.find('{'); open != std::string_view::npos; open = pattern.find('{')) {
    const bool numbered = pattern.at(open + 1) != '}';
    const size_t index = numbered ? pattern[open + 1] - '0' : next++;
    if (index >= parts.size()) throw std::logic_error("no part for " + std::string(pattern));
    *this += pattern.substr(0, open);
    *this += std::data(parts)[index];
    pattern = pattern.substr(open + (numbered ? 3 : 2));
  }
  *this += pattern;
}

Message option(std::string_view name, std::string_view value) {
  Term term{Term::Kind::kOption, std::string(name), std::string(value)};
  std::ranges::replace(term.name, '-', '_');
  return term;
}

Message switch_on(std::string_view name) {
  return Term{Term::Kind::kSwitch, std::string(name), {}};
}

}  // namespace hastu
