#include "ops/topk/tile_products.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace hastu::ops {
namespace {

constexpr int kQuad = UnitVectors::kQuad;
constexpr int64_t kPanelRows = UnitVectors::kPanelRows;
constexpr int kPanels = UnitVectors::kTileRows / kPanelRows;
constexpr int64_t kQuadStride = kQuad * kPanelRows;  // between a row's quads

void multiply_plainly(const int8_t* tile, int width, std::span<const CoarseUser> users,
                      TileProducts* products) {
  for (const CoarseUser& user : users) {
    int32_t* const sums = products++->of_rows;
    std::fill_n(sums, UnitVectors::kTileRows, 0);
    for (int panel = 0; panel < kPanels; ++panel) {
      for (int64_t at = 0; at < width * kPanelRows; at += kQuadStride) {
        const int8_t* const quad = user.first_quad + at;
        const int8_t* item = tile + panel * kPanelRows * width + at;
        for (int row = 0; row < kPanelRows; ++row, item += kQuad) {
          sums[panel * kPanelRows + row] +=
              item[0] * quad[0] + item[1] * quad[1] + item[2] * quad[2] + item[3] * quad[3];
        }
      }
    }
  }
}

#if defined(__x86_64__)
// NOLINTBEGIN(portability-simd-intrinsics)

int32_t quad_at(const int8_t* values) {
  int32_t quad;
  std::memcpy(&quad, values, sizeof(quad));
  return quad;
}

// A prefetch past the catalogue's end is harmless, but a pointer there would not be.
void prefetch_next_tile(const int8_t* place, int64_t width) {
  const uintptr_t next = reinterpret_cast<uintptr_t>(place) + UnitVectors::kTileRows * width;
  __builtin_prefetch(reinterpret_cast<const void*>(next));  // NOLINT(performance-no-int-to-ptr)
}

// Both instructions multiply unsigned bytes by signed ones.

// So the items are raised by 128, and each product starts lower by 128 times the user's sum.
struct Avx512Vnni {
  static constexpr int kMostUsers = 6;  // their sums take 24 of the 32 registers

  template <int kUsers>
  [[gnu::target("avx512f,avx512vnni")]] static void multiply(const int8_t* tile, int width,
                                                             const CoarseUser* users,
                                                             TileProducts* products) {
    __m512i sums[kUsers][kPanels];
#pragma GCC unroll 24
    for (int index = 0; index < kUsers * kPanels; ++index) {
      sums[index / kPanels][index % kPanels] = _mm512_set1_epi32(-128 * users[index / kPanels].sum);
    }
    for (int64_t at = 0; at < width * kPanelRows; at += kQuadStride) {
      __m512i items[kPanels];
#pragma GCC unroll 4
      for (int panel = 0; panel < kPanels; ++panel) {
        prefetch_next_tile(tile + panel * kPanelRows * width + at, width);
        items[panel] = _mm512_xor_si512(_mm512_load_si512(tile + panel * kPanelRows * width + at),
                                        _mm512_set1_epi8(-128));
      }
#pragma GCC unroll 6
      for (int user = 0; user < kUsers; ++user) {
        const __m512i quad = _mm512_set1_epi32(quad_at(users[user].first_quad + at));
#pragma GCC unroll 4
        for (int panel = 0; panel < kPanels; ++panel) {
          sums[user][panel] = _mm512_dpbusd_epi32(sums[user][panel], items[panel], quad);
        }
      }
    }
#pragma GCC unroll 24
    for (int index = 0; index < kUsers * kPanels; ++index) {
      _mm512_store_si512(products[index / kPanels].of_rows + index % kPanels * kPanelRows,
                         sums[index / kPanels][index % kPanels]);
    }
  }
};

// This one saturates at 16 bits, so the items' signs move to the user instead.
struct Avx2 {
  static constexpr int kMostUsers = 8;

  [[gnu::target("avx2")]] static __m256i multiply_add(__m256i sums, __m256i items, __m256i user) {
    const __m256i pairs =
        _mm256_maddubs_epi16(_mm256_abs_epi8(items), _mm256_sign_epi8(user, items));
    return _mm256_add_epi32(sums, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
  }

  // Of whole vectors.
  [[gnu::target("avx2")]] static int32_t product(const int8_t* one, const int8_t* other,
                                                 int width) {
    __m256i sums = _mm256_setzero_si256();
    for (int column = 0; column < width; column += sizeof(__m256i)) {
      sums = multiply_add(sums, _mm256_loadu_si256(reinterpret_cast<const __m256i*>(one + column)),
                          _mm256_loadu_si256(reinterpret_cast<const __m256i*>(other + column)));
    }
    using Lanes = std::array<int32_t, 8>;
    int32_t sum = 0;
    for (const int32_t lane : __builtin_bit_cast(Lanes, sums)) sum += lane;
    return sum;
  }

  template <int kUsers>
  [[gnu::target("avx2")]] static void multiply(const int8_t* tile, int width,
                                               const CoarseUser* users, TileProducts* products) {
    constexpr int kVectorRows = 8;
    for (int64_t row = 0; row < UnitVectors::kTileRows; row += kVectorRows) {
      const int8_t* const first =
          tile + (row - row % kPanelRows) * width + row % kPanelRows * kQuad;
      __m256i sums[kUsers] = {};
      for (int64_t at = 0; at < width * kPanelRows; at += kQuadStride) {
        prefetch_next_tile(first + at, width);
        const __m256i items = _mm256_load_si256(reinterpret_cast<const __m256i*>(first + at));
#pragma GCC unroll 8
        for (int user = 0; user < kUsers; ++user) {
          const __m256i quad = _mm256_set1_epi32(quad_at(users[user].first_quad + at));
          sums[user] = multiply_add(sums[user], items, quad);
        }
      }
#pragma GCC unroll 8
      for (int user = 0; user < kUsers; ++user) {
        _mm256_store_si256(reinterpret_cast<__m256i*>(products[user].of_rows + row), sums[user]);
      }
    }
  }
};

// In groups of kUsers, and what is left in smaller ones.
template <class Instructions, int kUsers = Instructions::kMostUsers>
void multiply_in_groups(const int8_t* tile, int width, std::span<const CoarseUser> users,
                        TileProducts* products) {
  for (; users.size() >= kUsers; users = users.subspan(kUsers), products += kUsers) {
    Instructions::template multiply<kUsers>(tile, width, users.data(), products);
  }
  if constexpr (kUsers > 1)
    multiply_in_groups<Instructions, kUsers / 2>(tile, width, users, products);
}

// NOLINTEND(portability-simd-intrinsics)
#endif

}  // namespace

int32_t coarse_product(const int8_t* one, const int8_t* other, int width) {
  int32_t sum = 0;
  int column = 0;
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) {
    column = width / sizeof(__m256i) * sizeof(__m256i);
    sum = Avx2::product(one, other, column);
  }
#endif
  for (; column < width; ++column) sum += one[column] * other[column];
  return sum;
}

CoarseUser CoarseUser::of(const UnitVectors::View& users, int32_t user) {
  CoarseUser result{users.first_quad(user), 0};
  for (int column = 0; column < users.width; ++column) {
    result.sum += result.first_quad[column / kQuad * kQuadStride + column % kQuad];
  }
  return result;
}

const std::vector<TileMultiplier>& tile_multipliers() {
  static const std::vector<TileMultiplier> all = [] {
    std::vector<TileMultiplier> found;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512vnni"))
      found.push_back({"AVX-512 VNNI", multiply_in_groups<Avx512Vnni>});
    if (__builtin_cpu_supports("avx2")) found.push_back({"AVX2", multiply_in_groups<Avx2>});
#endif
    found.push_back({"plain loops", multiply_plainly});
    return found;
  }();
  return all;
}

}  // namespace hastu::ops
