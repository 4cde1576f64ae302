// hastu doctor.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <iostream>
#include <memory>

#include "cli/commands.h"
#include "cli/doctor_checks.h"
#include "core/error.h"
#include "core/json.h"

namespace hastu::cli {
namespace {

const char* status_name(const Finding& finding) {
  return std::array{"ok", "warning", "failed"}[static_cast<size_t>(finding.status)];
}

void print_diagnosis(const Diagnosis& diagnosis) {
  for (const Finding& finding : diagnosis.findings) {
    std::cout << fmt::format("{:<9}{:<12}{}\n", status_name(finding), finding.name, finding.detail);
    if (!finding.cure.empty()) std::cout << fmt::format("{:<21}-> {}\n", "", finding.cure);
  }
  std::cout << (diagnosis.kernel ? "\nhastu will run on the GPU.\n"
                                 : "\nhastu cannot use a GPU here: pass --device cpu.\n");
}

void print_diagnosis_json(const Diagnosis& diagnosis) {
  Json checks = Json::array();
  for (const Finding& finding : diagnosis.findings) {
    checks.push_back({{"name", finding.name},
                      {"status", status_name(finding)},
                      {"detail", finding.detail},
                      {"cure", finding.cure.empty() ? Json() : Json(finding.cure)}});
  }
  const Json report{{"version", HASTU_VERSION},
                    {"device", diagnosis.kernel ? "cuda" : "cpu"},
                    {"kernel", diagnosis.kernel ? Json(name_of(*diagnosis.kernel)) : Json()},
                    {"checks", checks}};
  std::cout << report.dump() << '\n';
}

}  // namespace

void add_doctor(CLI::App& app) {
  const auto json = std::make_shared<bool>(false);
  CLI::App& command =
      *app.add_subcommand("doctor", "Check this build and machine, and suggest cures");
  command.add_flag("--json", *json, "Print the result as JSON");
  command.footer(
      "Having no usable GPU is a warning. The exit status is 1 only if a test computation "
      "fails.\n\n"
      "Example:\n  hastu doctor");
  command.callback([json] {
    const Diagnosis diagnosis = diagnose();
    (*json ? print_diagnosis_json : print_diagnosis)(diagnosis);
    if (std::ranges::count(diagnosis.findings, Finding::Status::kFailed, &Finding::status) > 0) {
      throw Error("a check failed");
    }
  });
}

}  // namespace hastu::cli
