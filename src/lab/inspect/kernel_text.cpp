#include "lab/inspect/kernel_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/table.h"
#include "core/text.h"

namespace hastu::lab {
namespace {

constexpr size_t kMostOpcodes = 10;

std::string or_none(const std::vector<std::string>& parts) {
  return parts.empty() ? "none" : join(parts, ", ");
}

// The most frequent first: "64 HMMA, 8 LDSM".
std::string counted(const std::map<std::string, int>& counts, size_t most) {
  std::vector<std::pair<std::string, int>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), &std::pair<std::string, int>::second);
  sorted.resize(std::min(most, sorted.size()));
  std::vector<std::string> parts;
  parts.reserve(sorted.size());
  for (const auto& [label, count] : sorted) parts.push_back(fmt::format("{} {}", count, label));
  return or_none(parts);
}

std::map<std::string, int> work_counts(const Mix& mix) {
  std::map<std::string, int> counts;
  for (const auto& [work, count] : by_work(mix)) counts.emplace(name(work), count);
  return counts;
}

Mix without_modifiers(const Mix& mix) {
  Mix bases;
  for (const auto& [opcode, count] : mix) bases[std::string(before(opcode, "."))] += count;
  return bases;
}

std::string tensor_form(const std::string& opcode) {
  const std::string shape = tensor_shape(opcode);
  if (contains(opcode, shape) && !shape.empty()) return opcode;
  return fmt::format("{} ({})", opcode, shape.empty() ? "shape set at run time" : shape);
}

std::string spills(const Kernel& kernel, const Resources& resources) {
  const int accesses = total(only(kernel.instructions, Work::kLocalMemory));
  if (resources.stack_bytes == 0 && accesses == 0) return "none";
  return fmt::format("{} B; {} loads and stores, {} in the main loop", resources.stack_bytes,
                     accesses, total(only(kernel.main_loop, Work::kLocalMemory)));
}

std::string occupancy_text(const Occupancy& occupancy) {
  const std::string warps = fmt::format("{} of {} warps", occupancy.warps, occupancy.most_warps);
  return occupancy.warps == occupancy.most_warps
             ? warps
             : fmt::format("{}, limited by {}", warps, occupancy.limit);
}

// The rows that every kernel has, in the same order. What does not apply is empty.
Table facts(const Kernel& kernel, const BlockShape& shape) {
  const auto& resources = kernel.resources;
  const auto occupancy = occupancy_of(kernel, shape);
  return {
      {"CUDA release", kernel.toolkit},
      {"registers", resources ? std::to_string(resources->registers) : ""},
      {"static shared", resources ? byte_size(resources->shared_bytes) : ""},
      {"spills and stack", resources ? spills(kernel, *resources) : ""},
      {"threads a block",
       occupancy ? fmt::format("{} ({})", occupancy->threads, occupancy->threads_from) : ""},
      {"occupancy", occupancy ? occupancy_text(*occupancy) : ""},
      {"instructions", std::to_string(total(kernel.instructions))},
      {"main loop", kernel.main_loop.empty() ? "none" : std::to_string(total(kernel.main_loop))},
  };
}

// The main loop or, for a kernel without one, all of it.
const Mix& hot_code(const Kernel& kernel) {
  return kernel.main_loop.empty() ? kernel.instructions : kernel.main_loop;
}

std::map<std::string, int> feature_counts(const Kernel& kernel) {
  std::map<std::string, int> counts;
  for (const auto& [feature, uses] : by_feature(kernel.instructions)) {
    counts.emplace(info(feature).title, total(uses));
  }
  return counts;
}

void add_pair(Table& rows, const std::string& label, const std::string& a, const std::string& b) {
  if (a.empty() && b.empty()) return;
  rows.push_back({(a == b ? "  " : "* ") + label, a.empty() ? "-" : a, b.empty() ? "-" : b});
}

void add_counts(Table& rows, const std::string& heading, const Mix& a, const Mix& b) {
  std::set<std::string> labels;
  for (const Mix* side : {&a, &b}) {
    for (const auto& entry : *side) labels.insert(entry.first);
  }
  if (labels.empty()) return;
  rows.emplace_back();
  rows.push_back({heading});
  for (const std::string& label : labels) {
    const auto count = [&](const Mix& side) {
      return side.contains(label) ? std::to_string(side.at(label)) : "";
    };
    add_pair(rows, label, count(a), count(b));
  }
}

Mix tensor_forms(const Kernel& kernel) {
  Mix forms;
  for (const auto& [opcode, count] : only(kernel.instructions, Work::kTensor)) {
    forms[tensor_form(opcode)] = count;
  }
  return forms;
}

}  // namespace

std::string to_text(const Kernel& kernel, const BlockShape& shape) {
  Table rows = facts(kernel, shape);
  std::erase_if(rows, [](const auto& row) { return row[1].empty(); });
  rows.push_back({"  by work", counted(work_counts(hot_code(kernel)), SIZE_MAX)});
  rows.push_back({"  by opcode", counted(without_modifiers(hot_code(kernel)), kMostOpcodes)});
  rows.push_back({"tensor cores", counted(tensor_forms(kernel), SIZE_MAX)});
  std::vector<std::string> features;
  for (const auto& use : by_feature(kernel.instructions))
    features.emplace_back(info(use.first).title);
  rows.push_back({"features", or_none(features)});
  return aligned({{kernel.arch, kernel.name()}}) + aligned(rows, "  ");
}

std::string to_line(const Kernel& kernel) {
  const auto& resources = kernel.resources;
  const std::string figures = resources
                                  ? fmt::format("{:>9} {:>7} {:>7}", resources->registers,
                                                resources->shared_bytes, resources->stack_bytes)
                                  : "";
  return printable(fmt::format("{:<13} {:<25}  {}", kernel.arch, figures, kernel.name())) + '\n';
}

std::string side_by_side(const Kernel& a, const Kernel& b, const BlockShape& shape) {
  Table rows{{"", "A", "B"}};
  const Table left = facts(a, shape);
  const Table right = facts(b, shape);
  for (size_t row = 0; row < left.size(); ++row) {
    add_pair(rows, left[row][0], left[row][1], right[row][1]);
  }
  add_counts(rows, "Features, by instructions that use them", feature_counts(a), feature_counts(b));
  add_counts(rows, "Tensor cores", tensor_forms(a), tensor_forms(b));
  add_counts(rows, "Main loop by work", work_counts(hot_code(a)), work_counts(hot_code(b)));
  add_counts(rows, "Main loop by opcode", without_modifiers(hot_code(a)),
             without_modifiers(hot_code(b)));
  return aligned({{"A", a.arch, a.name()}, {"B", b.arch, b.name()}}) + '\n' + aligned(rows);
}

}  // namespace hastu::lab
