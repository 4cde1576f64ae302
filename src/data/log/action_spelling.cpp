#include "data/log/action_spelling.h"

#include <algorithm>

#include "core/text.h"
#include "data/columns/scanner.h"

namespace hastu::data {

std::string usual_spelling(std::string_view action) {
  std::string text = lower_case(action);
  if (text == "true" || text == "false") return text;
  Scanner scanner{action};
  scanner.skip("-");
  const bool is_decimal = scanner.skip_run_of("0123456789") && scanner.skip_one_of(".,") &&
                          scanner.skip_run_of("0123456789") && scanner.rest.empty();
  if (!is_decimal) return std::string(action);
  std::ranges::replace(text, ',', '.');
  text.resize(text.find_last_not_of('0') + 1);
  if (text.back() == '.') text.pop_back();
  return text;
}

std::optional<int32_t> find_action(const IdMap& actions, std::string_view action) {
  if (const std::optional<int32_t> index = actions.find(action)) return index;
  return actions.find(usual_spelling(action));
}

std::string_view part_of_action(std::string_view action, size_t index) {
  for (; index > 0; --index) action = after(action, "|");
  return before(action, "|");
}

}  // namespace hastu::data
