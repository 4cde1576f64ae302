#include "config/listing.h"

#include "core/json.h"

namespace hastu::config {
namespace {

std::string task_of(const Config& config) {
  return config.model.ranking ? "ranking" : "retrieval";
}

struct JsonOf {
  Json operator()(const gin::Value& value) const { return std::visit(*this, value.content); }
  Json operator()(gin::Value::None /*unused*/) const { return nullptr; }
  Json operator()(const gin::Value::Reference& target) const { return gin::to_string({target}); }
  Json operator()(const gin::Value::List& list) const {
    Json array = Json::array();
    for (const gin::Value& element : list) array.push_back((*this)(element));
    return array;
  }
  Json operator()(const gin::Value::Dict& dict) const {
    Json object = Json::object();
    for (size_t index = 0; index < dict.keys.size(); ++index) {
      object[*dict.keys[index].as<std::string>()] = (*this)(dict.values[index]);
    }
    return object;
  }
  template <class Scalar>
  Json operator()(const Scalar& scalar) const {
    return scalar;
  }
};

}  // namespace

std::string listing_as_gin(const Config& config) {
  std::string text = "# A " + task_of(config) + " model.\n";
  if (config.has_stages())
    text += "# What is left out, such as its size, is chosen from the log.\n";
  for (const Note& note : notes_on(config)) text += "# " + note.sentence() + ".\n";
  std::string instance;
  for (const Setting& setting : settings_of(config)) {
    const std::string next = setting.key.substr(0, setting.key.rfind('.'));
    if (next != instance) text += '\n';
    instance = next;
    text += setting.key + " = " + setting.value + '\n';
  }
  return text;
}

std::string listing_as_json(const Config& config) {
  Json json{{"task", task_of(config)}, {"settings", Json::object()}, {"no_effect", Json::object()}};
  for (const gin::Binding& binding : gin::parse(to_gin(config), "settings")) {
    json["settings"][binding.name()] = JsonOf()(binding.value);
  }
  for (const Note& note : notes_on(config)) json["no_effect"][note.key] = note.reason;
  return json.dump_indented() + '\n';
}

}  // namespace hastu::config
