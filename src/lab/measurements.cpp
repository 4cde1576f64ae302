#include "lab/measurements.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "core/text.h"

namespace hastu::lab {
namespace {

template <class Item>
const Item* named(const std::vector<Item>& items, std::string_view name) {
  const auto item = std::ranges::find(items, name, &Item::name);
  return item == items.end() ? nullptr : &*item;
}

template <class Item>
void append(std::vector<Item>& items, std::vector<Item> more, const std::string& file,
            const char* kind) {
  items.reserve(items.size() + more.size());
  for (Item& item : more) {
    if (named(items, item.name)) {
      throw InputError(fmt::format(
          "{} repeats the {} {} of an earlier file; two runs of it can be compared, not combined",
          file, kind, cite(item.name)));
    }
    items.push_back(std::move(item));
  }
}

std::string describe(const Conditions& conditions) {
  return fmt::format("{} (sm_{}, {} SMs)", cite(conditions.gpu), conditions.capability,
                     conditions.sms);
}

}  // namespace

void Measurements::add(const std::string& file, Results results) {
  if (!runs.empty() && describe(runs[0].conditions) != describe(results.conditions)) {
    throw InputError(
        fmt::format("{} is of {}, but {} is of {}; two GPUs can be compared, not combined", file,
                    describe(results.conditions), runs[0].file, describe(runs[0].conditions)));
  }
  runs.push_back({file, std::move(results.conditions)});
  append(probes, std::move(results.probes), file, "probe");
  append(ladders, std::move(results.ladders), file, "ladder");
}

const ProbeResult* Measurements::probe(std::string_view name) const {
  return named(probes, name);
}

const Figure* Measurements::figure(std::string_view probe_name, std::string_view name) const {
  const ProbeResult* owner = probe(probe_name);
  const Figure* found = owner ? named(owner->figures, name) : nullptr;
  return found && found->sample.value > 0 ? found : nullptr;
}

}  // namespace hastu::lab
