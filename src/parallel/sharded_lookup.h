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
  // A send or receive buffer of the all-to-all, with a segment for each replica.
  struct Buffer {
    Buffer(Arena& arena, int64_t capacity, int row_width);
    RankBuffers by_rank(const Tensor& list) const { return segments_of(list, counts_by_rank); }

    Tensor keys, repeats, rows;
    std::vector<int64_t> counts_by_rank;
  };
  // The keys that this rank owns and others ask for. It grows if they do not fit.
  struct ReceiveSide {
    ReceiveSide(const Device& device, const embedding::TableConfig& config, int64_t capacity,
                int row_width);

    Arena arena;
    Buffer buffer;
    embedding::Found found;
  };

  void pack_keys(int64_t most_distinct);
  void exchange_and_read(embedding::Access access);
  void move_rows(const Tensor& by_number, bool to_places) const;

  Device device_;
  const Mesh& mesh_;
  embedding::Table& shard_;
  Routes routes_;
  Tensor counts_;
  Buffer send_;
  std::optional<ReceiveSide> receive_;
  int64_t received_ = 0;
};

}  // namespace hastu::parallel
