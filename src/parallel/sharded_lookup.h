// Reads and updates a dynamic table whose keys are shared out among all ranks by their hash.
//
//   keys --[de-duplicate]--> all to all --> [the owner finds and reads] --> all to all --> rows
//   gradients -------------> all to all --> [the owner sums and updates]
//
// A key travels once from each replica that has it, with the count of its occurrences, so its owner
// admits, scores and updates it as one process would for the whole batch. Every rank makes the same
// calls. A look-up waits for the device, since the host has to know how much to send.
#pragma once

#include <optional>
#include <vector>

#include "embedding/table.h"
#include "parallel/mesh.h"
#include "parallel/routes.h"

namespace hastu::parallel {

class ShardedLookup {
 public:
  // Rows and gradients will be dense F32 [distinct keys or more, row_width], a multiple of 4.
  ShardedLookup(Arena& arena, const Mesh& mesh, embedding::Table& shard, int64_t most_keys,
                int row_width);

  // As Table::find() and read_distinct(), except that the rows after the last key's become zeros.
  void look_up(const embedding::Keys& keys, embedding::Access access, embedding::Found& found,
               const Tensor& rows);
  // In its place, for a replica that has no batch: it still serves the others.
  void stand_by(embedding::Access access);

  // Follows either. After stand_by(), `gradients` may be absent.
  void update(const Tensor& gradients, const ops::UpdateControl* control);

 private:
  // Keys on their way, in a run for each replica.
  struct Box {
    Box(Arena& arena, int64_t capacity, int row_width);
    RankBuffers buffers(const Tensor& list) const;

    Tensor keys, repeats, rows;
    std::vector<int64_t> runs;
  };
  // The others' keys. It grows if they ever bring more than it has room for.
  struct Inbox {
    Inbox(const Device& device, const embedding::TableConfig& config, int64_t capacity,
          int row_width);

    Arena arena;
    Box box;
    embedding::Found found;
  };

  void post(int64_t most_distinct);
  void serve(embedding::Access access);
  void move_rows(const Tensor& by_number, bool to_places) const;

  Device device_;
  const Mesh& mesh_;
  embedding::Table& shard_;
  Routes routes_;
  Tensor counts_;
  Box outbox_;
  std::optional<Inbox> inbox_;
  int64_t received_ = 0;
};

}  // namespace hastu::parallel
