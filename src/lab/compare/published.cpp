// Reads published.json, which is built in. Features and quantities go by their keys in JSON.
//
//   documents  an ID and a title for each
//   features   the `first` compute capability in the table that has one, and the `last` if it was
//              withdrawn; the `code` that shows it; and any `document` that calls it new
//   subjects   `keys` are the names that a user may give, in lower case and without hyphens. A GPU
//              has a `capability` and, if hastu runs on it, the driver's names for the `products`.
//              `documents` has the values that each states; for a feature, 1 or 0.
//              Software's `code` lists the features that it `uses`, and those that it `lacks`.
//              Without that list the whole source was read, and it lacks all others.
#include "lab/compare/published.h"

#include <algorithm>
#include <climits>
#include <iterator>
#include <map>

#include "core/json.h"
#include "core/text.h"
#include "lab/inspect/occupancy.h"

namespace hastu::lab {
namespace {

struct Arrival {
  Feature feature;
  int first, last;
  std::string code;
  std::optional<std::string> document;  // it speaks of no GPU after the first
};

struct Entry {
  std::string name;
  std::vector<std::string> keys;
  int capability;  // 0 for software
  std::vector<std::string> products;
  std::vector<Evidence> evidence;
};

struct PublishedTable {
  std::vector<Arrival> arrivals;
  std::vector<Entry> entries;
};

Evidence published(Property property, double value, EvidenceKind kind, const std::string& source) {
  return {property, value, kind, Origin::kPublished, source};
}

Property property_named(std::string_view key, const JsonField& place) {
  for (const FeatureInfo& each : all_features()) {
    if (each.key == key) return each.feature;
  }
  for (const QuantityInfo& each : all_quantities()) {
    if (each.key == key) return each.quantity;
  }
  place.fail("names no feature or quantity");
}

std::vector<std::string> texts_of(const JsonField& list) {
  std::vector<std::string> texts;
  for (const JsonField& item : list.items()) texts.push_back(item.text());
  return texts;
}

std::vector<Evidence> read_source_code(const JsonField& code) {
  std::map<Property, bool> uses;
  if (code.has("lacks")) {
    for (const JsonField& key : code["lacks"].items())
      uses[property_named(key.text(), key)] = false;
  } else {
    for (const FeatureInfo& each : all_features()) uses[each.feature] = false;
    uses.erase(Feature::kDependentLaunch);  // a launch attribute is no part of a kernel's design
  }
  for (const JsonField& key : code["uses"].items()) uses[property_named(key.text(), key)] = true;

  std::vector<Evidence> evidence;
  evidence.reserve(uses.size());
  for (const auto& [feature, used] : uses) {
    evidence.push_back(published(feature, used, EvidenceKind::kCode, code["source"].text()));
  }
  return evidence;
}

Entry read_entry(const JsonField& subject, const JsonField& titles) {
  Entry entry{.name = subject["name"].text(),
              .keys = texts_of(subject["keys"]),
              .capability = subject.get("capability", 0).count(),
              .products = texts_of(subject.get("products", Json::array()))};
  if (subject.has("code")) entry.evidence = read_source_code(subject["code"]);
  for (const auto& [id, values] : subject.get("documents", Json::object()).members()) {
    for (const auto& [key, value] : values.members()) {
      entry.evidence.push_back(published(property_named(key, value), value.number(),
                                         EvidenceKind::kDatasheet, titles[id].text()));
    }
  }
  return entry;
}

PublishedTable read_published_table() {
  constexpr std::string_view kText =
#include "published.inc"
      ;
  const JsonField root = JsonField::parse(kText, "published.json");
  const JsonField titles = root["documents"];
  PublishedTable table;
  for (const auto& [key, feature] : root["features"].members()) {
    Arrival arrival{.feature = std::get<Feature>(property_named(key, feature)),
                    .first = feature["first"].count(),
                    .last = feature.get("last", INT_MAX).count(),
                    .code = feature["code"].text()};
    if (feature.has("document")) arrival.document = titles[feature["document"].text()].text();
    table.arrivals.push_back(std::move(arrival));
  }
  for (const JsonField& subject : root["subjects"].items()) {
    table.entries.push_back(read_entry(subject, titles));
  }
  return table;
}

const PublishedTable& published_table() {
  static const PublishedTable table = read_published_table();
  return table;
}

std::vector<Evidence> hardware_evidence(int capability) {
  std::vector<Evidence> evidence = documented_features(capability);
  for (const Arrival& arrival : published_table().arrivals) {
    const bool present = arrival.first <= capability && capability <= arrival.last;
    evidence.push_back(published(arrival.feature, present, EvidenceKind::kCode, arrival.code));
  }
  if (const auto kib = shared_kib_per_sm(capability)) {
    evidence.push_back(published(Quantity::kSharedKib, *kib, EvidenceKind::kCode,
                                 "CCCL 571f2fc, cuda/__device/arch_traits.h"));
  }
  return evidence;
}

Subject subject_of(const Entry& entry) {
  Subject subject{.name = entry.name, .is_hardware = entry.capability != 0};
  if (subject.is_hardware) subject.evidence = hardware_evidence(entry.capability);
  std::ranges::copy(entry.evidence, std::back_inserter(subject.evidence));
  return subject;
}

bool differs_by_product(const Evidence& evidence) {
  using enum Quantity;
  constexpr Property kProperties[] = {kSms, kL2Mib, kMemoryGbs, kTensorTflops};
  return std::ranges::count(kProperties, evidence.property) > 0;
}

}  // namespace

std::optional<Subject> published_subject(std::string_view name) {
  std::string key = lower_case(name);
  std::erase(key, '-');
  for (const Entry& entry : published_table().entries) {
    if (std::ranges::count(entry.keys, key) > 0) return subject_of(entry);
  }
  return std::nullopt;
}

std::optional<std::string> generation_before(int capability) {
  std::optional<std::string> name;
  for (const Entry& entry : published_table().entries) {
    if (entry.capability != 0 && entry.capability < capability) name = entry.keys[0];
  }
  return name;
}

std::vector<Evidence> published_evidence(int capability, std::string_view gpu) {
  const std::vector<Entry>& entries = published_table().entries;
  const auto entry = std::ranges::find(entries, capability, &Entry::capability);
  if (capability == 0 || entry == entries.end()) return {};
  std::vector<Evidence> evidence = subject_of(*entry).evidence;
  // The name of a MIG slice goes on after the product's.
  const auto is_this = [&](std::string_view product) { return gpu.ends_with(product); };
  if (std::ranges::none_of(entry->products, is_this)) std::erase_if(evidence, differs_by_product);
  return evidence;
}

std::vector<std::string> published_names() {
  std::vector<std::string> names;
  for (const Entry& entry : published_table().entries) names.emplace_back(entry.keys[0]);
  return names;
}

std::vector<Evidence> documented_features(int capability) {
  std::vector<Evidence> evidence;
  for (const Arrival& arrival : published_table().arrivals) {
    if (!arrival.document || capability > arrival.first) continue;
    evidence.push_back(published(arrival.feature, capability == arrival.first,
                                 EvidenceKind::kDatasheet, *arrival.document));
  }
  return evidence;
}

}  // namespace hastu::lab
