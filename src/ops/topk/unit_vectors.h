// Unit vectors as a search reads them, the items' and the users' alike. Each is held twice:
//
//   coarse   int8 with a scale for each row, which a scan multiplies
//   fine     for the few scores that matter: fp32 on the CPU, and on a GPU int16 with 1/256 of
//            that scale, which is within about 2e-6 of fp32's score
//
// Each row also knows how far its coarse vector is from its fine one. By Cauchy and Schwarz the
// coarse product of two rows is within the sum of their errors of the fine product.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "core/memory.h"
#include "core/portable.h"

namespace hastu::ops {

// What a scan needs of a row beside its values, in 8 bytes.
struct alignas(8) RowTerms {
  uint16_t scale_bits, error_bits;  // bf16 numbers, rounded up; NaN if the row is not finite
  float prior;                      // which is added to the row's scores

  HASTU_HOST_DEVICE float scale() const { return std::bit_cast<float>(uint32_t{scale_bits} << 16); }
  HASTU_HOST_DEVICE float error() const { return std::bit_cast<float>(uint32_t{error_bits} << 16); }

  HASTU_HOST_DEVICE static RowTerms of_words(uint32_t first, uint32_t second) {
    return {static_cast<uint16_t>(first), static_cast<uint16_t>(first >> 16),
            std::bit_cast<float>(second)};
  }

  // No coarse vector is then longer than 2^11, so that a product fits a float's mantissa.
  HASTU_HOST_DEVICE void set_scale(float largest_value) {
    scale_bits = rounded_up(largest_value < 127.0F / 2000 ? 1.0F / 2000 : largest_value / 127);
  }
  // Half the square covers the product of two rows' errors, and the constant fp32's rounding.
  HASTU_HOST_DEVICE void set_error(float squared_distance) {
    error_bits = rounded_up(sqrtf(squared_distance) + squared_distance / 2 + 2e-5F);
  }

 private:
  HASTU_HOST_DEVICE static uint16_t rounded_up(float value) {
    return value < INFINITY ? (std::bit_cast<uint32_t>(value) + 0xffff) >> 16 : 0x7fc0;
  }
};

class UnitVectors {
 public:
  static constexpr int kFineSteps = 256;  // in a coarse step, on a GPU

  // Coarse rows are interleaved, a quad of values at a time: on the CPU those of a panel, so that
  // one vector register has a quad of each, and on a GPU those of a pair. There a row is whole
  // chunks. Rows are stored in whole tiles.
  static constexpr int kChunkBytes = 64;
  static constexpr int kQuad = 4;
  static constexpr int kPanelRows = 16;
  static constexpr int kTileRows = 64;

  struct View {
    int32_t rows;
    int width;         // a multiple of 8
    int coarse_bytes;  // of a row
    int8_t* coarse;
    RowTerms* terms;
    void* fine;              // [rows, width]
    float* inverse_lengths;  // on the CPU, whose fine rows have any length
    float* steps;            // on a GPU: times these, fine rows are those that were written

    int8_t* first_quad(int64_t row) const {  // on the CPU
      return coarse + (row - row % kPanelRows) * coarse_bytes + row % kPanelRows * kQuad;
    }
  };

  // All start as zeros. If given `table`, F32 [rows or more, width], the CPU takes that for its
  // fine rows in place of a copy; each write() must then be of the table's own rows.
  UnitVectors(Arena& arena, int32_t rows, int width, const Tensor& table = {});

  const Device& device() const { return device_; }
  const View& view() const { return view_; }
  int32_t size() const { return view_.rows; }

  // Row first + i becomes the direction of row sources[i] of `from`, or without `sources` of row i.
  // `from` is floating, [any, width], and `sources` is in the device's memory. These only queue.
  void write(int32_t first, int32_t count, const Tensor& from, const int32_t* sources = nullptr);
  void write(int32_t first, int32_t count, const UnitVectors& from, const int32_t* sources);

  // Rows from `first` on, with the lengths that they were written with, into F32 [count, width].
  void restore(int32_t first, const Tensor& rows) const;

  void set_priors(int32_t first, std::span<const float> priors);
  std::vector<float> read(int32_t first, int32_t count) const;  // [count, width]; it waits

 private:
  Device device_;
  View view_;
};

namespace gpu {
void write_unit_vectors(const Device& device, const UnitVectors::View& to, int32_t first,
                        int32_t count, const Tensor& from, const int32_t* sources);
void write_unit_vectors(const Device& device, const UnitVectors::View& to, int32_t first,
                        int32_t count, const UnitVectors::View& from, const int32_t* sources);
void restore_rows(const Device& device, const UnitVectors::View& from, int32_t first,
                  const Tensor& rows);
void write_priors(const Device& device, RowTerms* terms, std::span<const float> priors);
}  // namespace gpu

}  // namespace hastu::ops
