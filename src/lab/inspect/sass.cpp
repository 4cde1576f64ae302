#include "lab/inspect/sass.h"

#include <algorithm>

#include "core/text.h"

namespace hastu::lab {

void SassReader::add_line(std::string_view line) {
  if (!line.starts_with("/*")) return;
  const std::optional<int> address = leading_integer(line.substr(2), 16);
  std::string_view text = trim(before(after(line, "*/"), ";/"));
  if (text.starts_with('{')) text = trim(text.substr(1));  // a dual issue, before Volta
  if (!address || text.empty()) return;

  const bool guarded = text.starts_with('@');
  if (guarded) text = trim(after(text, " "));
  const std::string_view opcode = before(text, " ");
  const std::string_view base = before(opcode, ".");
  const std::string_view operands = text.substr(opcode.size());

  // BRA.U.ANY repeats one uniform instruction for each active thread, which is no loop of the
  // source.
  const bool branches = (base == "BRA" || base == "JMP") && !contains(opcode, ".ANY");
  if (const auto target = leading_integer(after(operands, "0x"), 16); branches && target) {
    branches_.emplace_back(code_.size(), *target);
  }
  const bool conditional = guarded || (branches && contains(operands, ",")) ||
                           contains(opcode, ".DIV") || contains(opcode, ".CONV");
  const bool leaves = branches || base == "EXIT" || base == "RET" || base == "BRX";
  code_.push_back({.opcode = std::string(opcode), .falls_through = !leaves || conditional});
  addresses_.push_back(*address);
}

Code SassReader::finish() {
  for (const auto& [index, address] : branches_) {
    code_[index].target = std::ranges::lower_bound(addresses_, address) - addresses_.begin();
  }
  return std::exchange(*this, {}).code_;
}

}  // namespace hastu::lab
