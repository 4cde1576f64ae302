#include "attention/gpu/transposed_values.h"
#include "gpu/launch.cuh"

namespace hastu::attention::gpu {
namespace {

constexpr int kChunkKeys = TransposedValues::kChunkKeys;
constexpr int kChunks = TransposedValues::kTileKeys / kChunkKeys;
constexpr int kThreadColumns = 8;

struct ValueRows {
  const std::byte* data;
  int64_t row_stride, head_stride;
  int heads, head_dim;
};

// Byte `index` of each of four words.
__device__ __forceinline__ uint32_t gather_bytes(const uint32_t (&words)[4], int index) {
  const uint32_t selector = index < 2 ? 0x5140 : 0x7362;  // shared by two indices
  return __byte_perm(__byte_perm(words[0], words[1], selector),
                     __byte_perm(words[2], words[3], selector), index % 2 == 0 ? 0x5410 : 0x7632);
}

// A block takes one tile of one head, and a thread transposes 16 keys by 8 columns in its
// registers. A warp reads whole 32-byte sectors and writes whole rows. The reads are marked as
// streaming, which leaves L2 to the copy.
__global__ void transpose(const ValueRows from, const TileList list, const TransposedValues to) {
  await_previous_kernel();
  const uint32_t tile_index = blockIdx.x / from.heads;
  if (tile_index >= *list.count) return;
  const WorkTile& work = list.tiles[tile_index];
  if (work.queries.length == 0) return;  // such as the padding rows, which the copy leaves out

  const int head = blockIdx.x % from.heads;
  const int chunk = threadIdx.x % kChunks;
  const int column = threadIdx.x / kChunks * kThreadColumns;
  const int first_key = work.rows.begin + chunk * kChunkKeys;
  const int keys = column < from.head_dim ? work.rows.end - first_key : 0;
  const std::byte* source = from.data + (int64_t{work.keys.begin} + first_key) * from.row_stride +
                            head * from.head_stride + column;
  std::byte* tile = to.tile(work, head, work.rows.begin);

  uint32_t words[2][4][4];  // [four columns][word of the chunk][byte of that word]
#pragma unroll
  for (int byte = 0; byte < kChunkKeys; ++byte) {
    const int key = TransposedValues::key_in_chunk(byte);
    const uint2 row = key < keys
                          ? __ldcs(reinterpret_cast<const uint2*>(source + key * from.row_stride))
                          : uint2{};
    words[0][byte / 4][byte % 4] = row.x;
    words[1][byte / 4][byte % 4] = row.y;
  }
#pragma unroll
  for (int index = 0; index < kThreadColumns; ++index) {
    const auto word = [&](int which) { return gather_bytes(words[index / 4][which], index % 4); };
    *reinterpret_cast<uint4*>(tile + TransposedValues::chunk_offset(column + index, chunk)) = {
        word(0), word(1), word(2), word(3)};
  }
}

}  // namespace

void transpose_values(const Device& device, const Tensor& v, TileList key_tiles,
                      const TransposedValues& to) {
  const ValueRows from{v.data<std::byte>(), v.stride(0), v.stride(1), static_cast<int>(v.size(1)),
                       static_cast<int>(v.size(2))};
  launch(device, "the transposition of V", transpose,
         {static_cast<unsigned>(to.tiles() * from.heads),
          static_cast<unsigned>(to.columns() / kThreadColumns * kChunks)},
         from, key_tiles, to);
}

}  // namespace hastu::attention::gpu
