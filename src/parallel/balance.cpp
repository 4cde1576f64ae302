#include "parallel/balance.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "core/error.h"

namespace hastu::parallel {

std::vector<int> balance(std::span<const Sequence> sequences, int ranks, Room room) {
  std::vector<size_t> order(sequences.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t index) { return sequences[index].cost; });

  std::vector<Room> left(ranks, room);
  std::set<std::pair<double, int>> by_work;
  for (int rank = 0; rank < ranks; ++rank) by_work.emplace(0, rank);
  std::vector<int> assigned(sequences.size());
  for (const size_t index : order) {
    const Sequence& sequence = sequences[index];
    const auto chosen = std::ranges::find_if(
        by_work, [&](const auto& entry) { return left[entry.second].tokens >= sequence.tokens; });
    if (chosen == by_work.end()) {
      throw Error(fmt::format("no rank has room for a sequence of {} tokens", sequence.tokens));
    }
    auto entry = by_work.extract(chosen);
    auto& [work, rank] = entry.value();
    assigned[index] = rank;
    work += sequence.cost;
    left[rank].tokens -= sequence.tokens;
    if (--left[rank].sequences > 0) by_work.insert(std::move(entry));
  }
  return assigned;
}

std::vector<size_t> cut_evenly(std::span<const Sequence> sequences, int ranks) {
  double total = 0;
  for (const Sequence& sequence : sequences) total += sequence.cost;
  std::vector<size_t> cuts(ranks + 1, sequences.size());
  size_t next = 0;
  double before = 0;
  for (int rank = 0; rank < ranks; ++rank) {
    while (next < sequences.size() && before + sequences[next].cost / 2 < total * rank / ranks) {
      before += sequences[next++].cost;
    }
    cuts[rank] = next;
  }
  return cuts;
}

}  // namespace hastu::parallel
