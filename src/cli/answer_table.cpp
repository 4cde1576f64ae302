#include "cli/answer_table.h"

#include <algorithm>
#include <iostream>

#include "data/items/where.h"

namespace hastu::cli {
namespace {

using data::Field, data::Value;

Field::Type field_type(data::AttributeType type) {
  if (type == data::AttributeType::kNumber) return Field::Type::kDouble;
  if (type == data::AttributeType::kVector) return Field::Type::kFloats;
  return type == data::AttributeType::kTags ? Field::Type::kTexts : Field::Type::kText;
}

// Its text stays in `cell`.
Value value_of_cell(const Cell& cell, data::Arena& arena) {
  if (const auto* text = std::get_if<std::string>(&cell)) return Value::of_text(*text);
  if (const auto* number = std::get_if<double>(&cell)) return Value::of_real(*number);
  const auto as_list = [&](const auto& parts, auto value_of) {
    const std::span<Value> items = arena.values(parts.size());
    std::ranges::transform(parts, items.begin(), value_of);
    return Value::of_list(items);
  };
  if (const auto* tags = std::get_if<std::vector<std::string>>(&cell)) {
    return as_list(*tags, [](const std::string& tag) { return Value::of_text(tag); });
  }
  const auto* vector = std::get_if<std::vector<float>>(&cell);
  if (vector == nullptr) return {};
  return as_list(*vector, [](float number) { return Value::of_real(number); });
}

}  // namespace

AnswerTable::AnswerTable(std::filesystem::path path, infer::Action action, const Request& request,
                         const data::AttributeTable& items, const Readers& readers)
    : path_(std::move(path)) {
  std::vector<Field> fields{
      {action == infer::Action::kSimilar ? "similar_to" : "user", Field::Type::kText},
      {"rank", Field::Type::kInteger},
      {"item", Field::Type::kText},
      {"score", Field::Type::kFloat}};
  if (request.or_popular) fields.push_back({"popular", Field::Type::kInteger});
  const auto own = std::ssize(fields);
  for (const std::string& name : request.show) {
    const data::Attribute& column = items.columns[data::column_named(items, name, "show")];
    const bool is_taken = std::ranges::count(std::span(fields).first(own), name, &Field::name) > 0;
    fields.push_back({is_taken ? "item_" + name : name, field_type(column.type), column.width()});
  }
  writer_ = data::create_table(path_, std::move(fields), readers);
}

void AnswerTable::add(const Request& request, const Answer& answer) {
  const Value asker = request.user           ? Value::of_text(*request.user)
                      : request.item.empty() ? Value()
                                             : Value::of_text(request.item);
  data::Arena arena;
  std::vector<Value> row;
  for (int64_t place = 0; place < std::ssize(answer.items); ++place, ++rows_) {
    row = {asker, Value::of_integer(place + 1), Value::of_text(answer.items[place]),
           Value::of_real(answer.scores[place])};
    if (request.or_popular) row.push_back(Value::of_integer(answer.popular ? 1 : 0));
    for (const std::string& name : request.show) {
      row.push_back(value_of_cell(answer.columns.at(name)[place], arena));
    }
    writer_->add(row);
  }
}

void AnswerTable::finish() {
  writer_->finish();
  std::cerr << "wrote " << rows_ << " rows to " << path_.string() << '\n';
}

}  // namespace hastu::cli
