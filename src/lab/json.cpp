#include "lab/json.h"

#include <cmath>

#include "core/json.h"
#include "lab/profile/diagnosis.h"
#include "lab/profile/metrics.h"
#include "lab/profile/roofline.h"
#include "lab/profile/stalls.h"

namespace hastu::lab {
namespace {

// Whole numbers are written as integers.
Json number(std::optional<double> value) {
  if (!value) return nullptr;
  const bool whole = *value == std::floor(*value) && std::abs(*value) < 0x1p53;
  return whole ? Json(static_cast<int64_t>(*value)) : Json(*value);
}

Json text_or_null(std::string_view text) {
  return text.empty() ? Json() : Json(text);
}

std::string dump(Json json) {
  return std::move(json).with_sorted_keys().dump();
}

Json mix_json(const Mix& mix) {
  if (mix.empty()) return nullptr;
  Json work = Json::object();
  for (const auto& [kind, count] : by_work(mix)) work[name(kind)] = count;
  return {{"total", total(mix)}, {"work", work}, {"opcodes", mix}};
}

void add_code(Json& json, const Kernel& kernel, const BlockShape& shape) {
  json["toolkit"] = text_or_null(kernel.toolkit);
  json["instructions"] = mix_json(kernel.instructions);
  json["main_loop"] = mix_json(kernel.main_loop);
  json["features"] = Json::array();
  json["tensor"] = Json::array();
  for (const auto& use : by_feature(kernel.instructions)) {
    json["features"].push_back(info(use.first).key);
  }
  for (const auto& [opcode, count] : only(kernel.instructions, Work::kTensor)) {
    json["tensor"].push_back(
        {{"opcode", opcode}, {"shape", text_or_null(tensor_shape(opcode))}, {"count", count}});
  }
  json["occupancy"] = nullptr;
  if (const auto occupancy = occupancy_of(kernel, shape)) {
    json["occupancy"] = {
        {"threads", occupancy->threads},       {"threads_from", occupancy->threads_from},
        {"blocks", occupancy->blocks},         {"warps", occupancy->warps},
        {"most_warps", occupancy->most_warps}, {"limit", occupancy->limit}};
  }
}

Json profile_json(const KernelProfile& profile) {
  const Diagnosis diagnosis = diagnose(profile);
  const std::optional<double> seconds = profile[metric::kSeconds];
  Json json{{"name", profile.name},
            {"grid", text_or_null(profile.grid)},
            {"block", text_or_null(profile.block)},
            {"launches", profile.launches},
            {"seconds", number(seconds)},
            {"total_seconds", seconds ? Json(profile.total_seconds) : Json()},
            {"bound", diagnosis.bound},
            {"verdict", diagnosis.verdict},
            {"advice", diagnosis.advice},
            {"roofline", nullptr},
            {"stalls", Json::object()}};
  constexpr std::pair<const char*, metric::Name> kPercentages[] = {
      {"compute", metric::kCompute}, {"memory", metric::kMemory},      {"dram", metric::kDram},
      {"tensor", metric::kTensor},   {"issue", metric::kIssue},        {"l1_hits", metric::kL1Hits},
      {"l2_hits", metric::kL2Hits},  {"occupancy", metric::kOccupancy}};
  for (const auto& [key, name] : kPercentages) json["percent"][key] = number(profile[name]);
  for (const auto& [topic, text] : diagnosis.observations) {
    json["observations"][topic] = text_or_null(text);
  }
  for (const Stall& stall : stalls_of(profile)) json["stalls"][stall.reason] = stall.share;
  if (const auto roofline = roofline_of(profile)) {
    json["roofline"] = {{"arithmetic", roofline->arithmetic},
                        {"flops", roofline->flops},
                        {"peak_flops", roofline->peak_flops},
                        {"bytes", roofline->bytes},
                        {"peak_bytes", roofline->peak_bytes}};
  }
  return json;
}

Json spots_json(const std::vector<Spot>& spots) {
  Json list = Json::array();
  for (const Spot& spot : spots) {
    Json entry{{"place", spot.place},
               {"code", spot.code},
               {"samples", spot.samples},
               {"reasons", Json::object()}};
    for (const auto& [reason, samples] : spot.reasons) entry["reasons"][reason] = samples;
    if (!spot.lines.empty()) entry["lines"] = spot.lines;
    list.push_back(entry);
  }
  return list;
}

Json finding_json(const Property& property, const Finding& finding) {
  const auto value = [&](std::optional<double> x) {
    return x && std::holds_alternative<Feature>(property) ? Json(*x == 1) : number(x);
  };
  Json evidence = Json::array();
  for (const Evidence& each : finding.evidence) {
    evidence.push_back({{"kind", name(each.kind)},
                        {"origin", name(each.origin)},
                        {"value", value(each.value)},
                        {"source", each.source}});
  }
  return {{"value", value(finding.value)},
          {"origin", finding.value ? Json(name(finding.origin)) : Json()},
          {"support", name(finding.support)},
          {"evidence", evidence}};
}

}  // namespace

std::string to_json(const std::vector<Level>& levels) {
  Json list = Json::array();
  for (const Level& level : levels) {
    Json entry{{"bytes", number(level.bytes)}, {"latency", level.latency}};
    if (!level.settled) entry["settled"] = false;
    list.push_back(entry);
  }
  return dump({{"levels", list}});
}

std::string to_json(const Kernel& kernel, const BlockShape& shape) {
  const auto& resources = kernel.resources;
  Json json{{"name", kernel.name()},
            {"symbol", kernel.symbol},
            {"arch", kernel.arch},
            {"registers", resources ? Json(resources->registers) : Json()},
            {"shared_bytes", resources ? Json(resources->shared_bytes) : Json()},
            {"stack_bytes", resources ? Json(resources->stack_bytes) : Json()}};
  if (!kernel.instructions.empty()) add_code(json, kernel, shape);
  return dump(json);
}

std::string to_json(const std::vector<KernelProfile>& profiles) {
  Json list = Json::array();
  for (const KernelProfile& profile : profiles) list.push_back(profile_json(profile));
  return dump({{"kernels", list}});
}

std::string to_json(const std::vector<HotSpots>& kernels) {
  Json list = Json::array();
  for (const HotSpots& kernel : kernels) {
    list.push_back({{"name", kernel.kernel},
                    {"launches", kernel.launches},
                    {"samples", kernel.samples},
                    {"instructions", spots_json(kernel.instructions)},
                    {"lines", spots_json(kernel.lines)}});
  }
  return dump({{"kernels", list}});
}

std::string to_json(const Comparison& comparison) {
  Json claims = Json::array();
  for (const Claim& claim : comparison.claims) {
    claims.push_back({{"property", claim.key},
                      {"topic", title(claim.topic)},
                      {"statement", claim.statement},
                      {"changed", claim.changed()},
                      {"support", name(claim.support())},
                      {"bottleneck", text_or_null(claim.bottleneck)},
                      {"a", finding_json(claim.property, claim.a)},
                      {"b", finding_json(claim.property, claim.b)}});
  }
  return dump({{"a", comparison.a},
               {"b", comparison.b},
               {"cautions", comparison.cautions},
               {"claims", claims},
               {"balance", text_or_null(comparison.balance)}});
}

}  // namespace hastu::lab
