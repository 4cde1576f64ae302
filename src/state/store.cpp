#include "state/store.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "core/text.h"
#include "state/redis_store.h"
#include "state/sqlite_store.h"

namespace hastu::state {

Position Store::read(int64_t after, const std::function<void(Record)>& take) {
  const auto decode = [&](int64_t sequence, const std::string& body) {
    try {
      return change_in(body);
    } catch (const InputError& error) {
      throw InputError("the state in {} is damaged, at change {}: {}", name_, sequence,
                       error.message());
    }
  };
  for (;;) {
    const Page page = read_page(after);
    check_continues(page.end);
    for (const auto& [sequence, body] : page.bodies) take({sequence, decode(sequence, body)});
    if (std::ssize(page.bodies) < kPageRecords) return page.end;
    after = page.bodies.back().first;
  }
}

// In pieces, between which servers can append.
void Store::retire(std::span<const int64_t> sequences) {
  constexpr size_t kMostAtOnce = 4096;
  while (!sequences.empty()) {
    const auto piece = sequences.first(std::min(sequences.size(), kMostAtOnce));
    remove(piece);
    sequences = sequences.subspan(piece.size());
  }
}

void Store::check_continues(const Position& end) {
  if (!seen_.state.empty() && (end.state != seen_.state || end.sequence < seen_.sequence)) {
    throw Unavailable(
        "the state in {} has been deleted or replaced, or has lost changes; restore it, or restart "
        "to go on with what is there",
        name_);
  }
  seen_ = end;
}

std::string Store::new_state_id() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

bool is_redis(std::string_view location) {
  return location.starts_with("redis://") || location.starts_with("valkey://");
}

std::unique_ptr<Store> open_store(const std::string& location) {
  if (is_redis(location)) return open_redis_store(location);
  if (contains(location, "://")) {
    throw InputError("{} takes a folder or a redis:// URL, not {}://", option("state"),
                     before(location, ":"));
  }
  return open_sqlite_store(location);
}

}  // namespace hastu::state
