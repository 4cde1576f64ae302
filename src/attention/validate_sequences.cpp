// The checks of validate.h that read the contents of tensors.
#include <cstdint>

#include "attention/require.h"
#include "attention/validate.h"

namespace hastu::attention {
namespace {

struct Side {
  const char* name;
  Argument offsets;
  Argument max_length;
  Argument used;
};

constexpr Side kQueries{"query", "query_offsets", "max_query_length", "used_queries"};
constexpr Side kKeys{"key", "key_offsets", "max_key_length", "used_keys"};
constexpr Side kPageSide{"page", "page_offsets", "the limit", ""};

void check_offsets(const Side& side, const Tensor& list, const Tensor& used, int64_t rows,
                   int max_length) {
  const int32_t* offsets = list.data<int32_t>();
  const int64_t sequences = list.size(0) - 1;
  require(offsets[0] == 0, "{} must start at 0, got {}", side.offsets, offsets[0]);
  for (int64_t index = 0; index < sequences; ++index) {
    const int64_t span = int64_t{offsets[index + 1]} - offsets[index];
    require(span >= 0, "{} falls from {} to {} at sequence {}", side.offsets, offsets[index],
            offsets[index + 1], index);
    const int length = length_of(list, used, index);
    require(0 <= length && length <= span, "{} is {} for sequence {}, but it has {} rows",
            side.used, length, index, span);
    require(length <= max_length, "sequence {} has {} length {}, but {} is {}", index, side.name,
            length, side.max_length, max_length);
  }
  require(offsets[sequences] <= rows, "{} ends at {}, but there are {} {} rows", side.offsets,
          offsets[sequences], rows, side.name);
}

// An empty sequence, such as one that pads a batch, may carry the batch's usual count.
void check_count(Argument name, const Tensor& counts, int64_t sequence, int keys) {
  if (!counts.present()) return;
  const int count = counts.data<int32_t>()[sequence];
  require(count >= 0 && (count <= keys || keys == 0),
          "{} is {} for sequence {}, but its length is {}", name, count, sequence, keys);
}

void check_pages(const Problem& problem, int64_t sequence, int queries, int keys) {
  const PagedCache& cache = problem.cache;
  const int targets =
      problem.targets.present() && keys > 0 ? problem.targets.data<int32_t>()[sequence] : 0;
  require(targets <= queries,
          "with {} every target is a query, but sequence {} has {} targets and {} queries",
          Argument("cache"), sequence, targets, queries);
  const int32_t* offsets = cache.page_offsets.data<int32_t>() + sequence;
  const int pages = offsets[1] - offsets[0];
  require(pages * cache.pages.size(2) >= keys - targets,
          "sequence {} has {} cached tokens, but page_offsets gives it {} pages of {}", sequence,
          keys - targets, pages, cache.pages.size(2));
  for (int entry = offsets[0]; entry < offsets[1]; ++entry) {
    const int id = cache.page_ids.data<int32_t>()[entry];
    require(0 <= id && id < cache.pages.size(0), "page_ids[{}] is {}, but {} has {} pages", entry,
            id, Argument("cache"), cache.pages.size(0));
  }
}

}  // namespace

void check_sequences(const Problem& problem) {
  check_lists(problem);
  check_offsets(kQueries, problem.query_offsets, problem.used_queries, problem.q.size(0),
                problem.max_query_length);
  check_offsets(kKeys, problem.key_offsets, problem.used_keys, problem.key_rows(),
                problem.max_key_length);
  const PagedCache& cache = problem.cache;
  if (cache.present())
    check_offsets(kPageSide, cache.page_offsets, {}, cache.page_ids.size(0), INT32_MAX);
  for (int64_t index = 0; index + 1 < problem.key_offsets.size(0); ++index) {
    const int queries = length_of(problem.query_offsets, problem.used_queries, index);
    const int keys = length_of(problem.key_offsets, problem.used_keys, index);
    require(queries <= keys, "sequence {} has {} queries but only {} keys", index, queries, keys);
    require(queries <= keys / problem.mask.query_step,
            "sequence {} has {} queries, at every second of only {} keys", index, queries, keys);
    check_count("contexts", problem.contexts, index, keys);
    check_count("targets", problem.targets, index, keys);
    if (cache.present()) check_pages(problem, index, queries, keys);
  }
}

}  // namespace hastu::attention
