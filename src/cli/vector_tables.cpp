#include "cli/vector_tables.h"

#include <algorithm>

#include "data/columns/table_writer.h"

namespace hastu::cli {
namespace {

constexpr int32_t kVectorsAtOnce = 1 << 12;

template <class IdOf, class VectorsOf>
int64_t write_vectors(const std::filesystem::path& path, const char* role, int width,
                      const Readers& readers, int32_t rows, IdOf id_of, VectorsOf vectors_of) {
  using data::Field, data::Value;
  const auto table = data::create_table(
      path, {{role, Field::Type::kText}, {"vector", Field::Type::kFloats, width}}, readers);
  std::vector<Value> numbers(width);
  for (int32_t first = 0; first < rows; first += kVectorsAtOnce) {
    const int32_t count = std::min(kVectorsAtOnce, rows - first);
    const std::vector<float> vectors = vectors_of(first, count);
    auto next = vectors.begin();
    for (int32_t row = first; row < first + count; ++row) {
      for (Value& number : numbers) number = Value::of_real(*next++);
      table->add({{Value::of_text(id_of(row)), Value::of_list(numbers)}});
    }
  }
  table->finish();
  return rows;
}

}  // namespace

int64_t write_item_vectors(const std::filesystem::path& path, infer::Responder& responder,
                           const Readers& readers) {
  const infer::Catalogue& catalogue = responder.catalogue();
  return write_vectors(
      path, "item", responder.trained().model->config().width, readers, catalogue.known(),
      [&](int32_t item) { return catalogue.id(item); },
      [&](int32_t first, int32_t count) { return responder.item_vectors(first, count); });
}

int64_t write_user_vectors(const std::filesystem::path& path, infer::Responder& responder,
                           const Readers& readers) {
  const data::IdMap& users = responder.trained().log.user_ids;
  const auto vectors_of = [&](int32_t first, int32_t count) {
    std::vector<Request> requests(count, {.top = 1, .include_seen = true});
    for (Request& request : requests) request.user = users[first++];
    return responder.user_vectors(requests);
  };
  return write_vectors(
      path, "user", responder.trained().model->config().width, readers, users.size(),
      [&](int32_t user) { return users[user]; }, vectors_of);
}

}  // namespace hastu::cli
