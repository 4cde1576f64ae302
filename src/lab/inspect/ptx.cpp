#include "lab/inspect/ptx.h"

#include <algorithm>

#include "core/text.h"

namespace hastu::lab {
namespace {

// The product of "128, 1, 1".
std::optional<int> block_size(std::string_view dimensions) {
  std::optional<int> threads;
  for (const std::string_view dimension : split(before(dimensions, "."), ',')) {
    const int size = leading_integer(trim(dimension)).value_or(1);
    threads = std::min(threads.value_or(1) * std::clamp(size, 1, kMostThreads), kMostThreads);
  }
  return threads;
}

}  // namespace

void PtxReader::add_line(std::string_view line) {
  line = trim(line);
  if (line.starts_with(".target")) {
    arch_ = "compute_" + std::string(before(after(line, "sm_"), ", \t"));
  }
  // These end with their line, not with a semicolon.
  for (const std::string_view directive : {".target", ".loc ", ".loc\t", ".file"}) {
    if (line.starts_with(directive)) return;
  }
  for (; !line.empty(); line.remove_prefix(1)) {
    if (line.starts_with(in_comment_ ? "*/" : "/*")) {
      in_comment_ = !in_comment_;
      line.remove_prefix(1);
    } else if (!in_comment_) {
      if (line.starts_with("//")) break;
      add_character(line[0] == '\t' ? ' ' : line[0]);
    }
  }
  add_character(' ');
}

void PtxReader::add_character(char c) {
  if (c == ' ' && pending_.empty()) return;
  const bool in_function = !scopes_.empty();
  if (c == '{' && !in_function && (contains(pending_, ".entry") || contains(pending_, ".func"))) {
    begin_function(pending_);
  } else if (c == '{' && in_function && pending_.empty()) {
    scopes_.emplace_back();
  } else if (c == '{' || (c == '}' && operand_braces_ > 0)) {  // a vector, or a variable's values
    operand_braces_ += c == '{' ? 1 : -1;
    if (in_function) return;
  } else if (c == '}' && in_function) {
    close_scope();
  } else if (c == ';') {
    if (in_function) add_statement(pending_);
  } else if (c == ':' && in_function && pending_.find_first_of(". ") == std::string::npos) {
    scopes_.back().labels[pending_] = code_.size();
  } else {
    if (in_function || operand_braces_ == 0) pending_ += c;
    return;
  }
  pending_.clear();
}

// ".visible .entry name(parameters) .maxntid 128, 1, 1" or ".func (result) name(parameters)"
void PtxReader::begin_function(std::string_view header) {
  std::string_view rest = trim(after(header, contains(header, ".entry") ? ".entry" : ".func"));
  if (rest.starts_with('(')) rest = trim(after(rest, ")"));
  kernel_ = {.symbol = std::string(before(rest, "( ")), .arch = arch_};
  kernel_.block_threads =
      block_size(after(rest, contains(rest, ".reqntid") ? ".reqntid" : ".maxntid"));
  code_.clear();
  scopes_.emplace_back();
}

void PtxReader::add_statement(std::string_view statement) {
  const bool guarded = statement.starts_with('@');
  if (guarded) statement = trim(after(statement, " "));
  const std::string_view opcode = before(statement, " [%");
  const std::string_view base = before(opcode, ".");
  if (base.empty() || contains(statement, ": .")) return;  // a declaration, perhaps with a label
  if (base == "bra") {
    scopes_.back().branches.emplace_back(code_.size(), trim(after(statement, " ")));
  }
  const bool leaves = base == "bra" || base == "ret" || base == "exit" || base == "trap";
  code_.push_back({.opcode = std::string(opcode), .falls_through = !leaves || guarded});
}

void PtxReader::close_scope() {
  const Scope scope = std::move(scopes_.back());
  scopes_.pop_back();
  for (const auto& branch : scope.branches) {
    if (const auto label = scope.labels.find(branch.second); label != scope.labels.end()) {
      code_[branch.first].target = label->second;
    } else if (!scopes_.empty()) {
      scopes_.back().branches.push_back(branch);
    }
  }
  if (!scopes_.empty()) return;
  kernel_.summarise(code_);
  sink_(kernel_);
}

}  // namespace hastu::lab
