#include "model/parameters.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.h"
#include "model/arrays_rig.h"
#include "support/fixtures.h"

namespace hastu::test {
namespace {

using Kind = model::Initializer::Kind;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

std::vector<model::ParameterSpec> two_specs() {
  return {{"cube", {2, 2, 3}, {2, 3, 4}, {Kind::kNormal, 1}},
          {"list", {2}, {}, {Kind::kConstant, 5}}};
}

NamedArrays counting() {
  return {{"cube", {{2, 2, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}}},
          {"list", {{2}, {13, 14}}}};
}

double deviation(const std::vector<float>& values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) /
                   static_cast<double>(values.size()));
}

using Parameters = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Parameters, kEachDevice, path_name);

TEST_P(Parameters, PadWithZerosAndKeepAWorkingCopy) {
  Arena arena(device());
  const model::Parameters parameters(arena, two_specs());
  parameters.import_arrays(streamed(counting()), parameters.flat().master);
  const std::vector<float> stored{1, 2, 3, 0, 4,  5,  6,  0, 0, 0, 0, 0,
                                  7, 8, 9, 0, 10, 11, 12, 0, 0, 0, 0, 0};
  EXPECT_EQ(download_floats(device(), parameters.at("cube").master), stored);
  EXPECT_EQ(download_floats(device(), parameters.at("cube").working), stored);
  EXPECT_EQ(parameters.count(), 14);
  EXPECT_FALSE(parameters.find("sphere").master.present());
}

TEST_P(Parameters, MoveAnyBufferOfTheirLayoutInAndOut) {
  Arena arena(device());
  const model::Parameters parameters(arena, two_specs());
  const Tensor moments = arena.zeros(DType::kF32, parameters.flat().master.shape());
  parameters.import_arrays(streamed(counting()), moments);
  const NamedArrays exported = collected(parameters.export_arrays(device(), moments));
  for (const auto& [name, array] : counting()) {
    EXPECT_EQ(exported.at(name).shape, array.shape);
    EXPECT_EQ(exported.at(name).values, array.values);
  }
  EXPECT_EQ(max_abs(download_floats(device(), parameters.flat().working)), 0);
}

TEST_P(Parameters, StartFromValuesThatIgnorePaddingAndNeighbours) {
  const auto cube = [&](std::vector<model::ParameterSpec> specs, uint64_t seed) {
    Arena arena(device());
    const model::Parameters parameters(arena, std::move(specs));
    parameters.initialize(RandomKey(seed));
    return parameters.export_arrays(device(), parameters.flat().master).at("cube").collect();
  };
  EXPECT_EQ(cube(two_specs(), 1),
            cube({{"first", {9}}, {"cube", {2, 2, 3}, {}, {Kind::kNormal, 1}}}, 1));
  EXPECT_NE(cube(two_specs(), 1), cube(two_specs(), 2));
}

// Streams 1, 2, 3 and so on, in the usual pieces.
model::Array counting_in_pieces(const Shape& shape) {
  return {shape, [shape](const model::Array::Sink& sink) {
            model::for_each_piece(shape, [&](int64_t first, int64_t count) {
              std::vector<float> piece(count);
              std::iota(piece.data(), piece.data() + count, static_cast<float>(first + 1));
              sink(piece);
            });
          }};
}

// One parameter, which is seen as rows of its last dimension. An expectation gives the first value
// of each row, which then counts up, or 0 for a row of zeros.
class LargeParameter {
 public:
  LargeParameter(const Device& device, const model::ParameterSpec& spec)
      : spec_(spec), arena_(device), parameters_(arena_, {spec}, model::Use::kInference) {}

  void load(const Shape& shape, model::Growth growth = model::Growth::kRefused) const {
    parameters_.import_arrays({{spec_.name, counting_in_pieces(shape)}}, master(), growth);
  }

  template <class First>
  void expect_stored(const First& first_of) const {
    const Tensor stored = parameters_.at(spec_.name).master;
    EXPECT_EQ(wrong_rows(download<float>(arena_.device(), stored), spec_.stored_shape.back(), 0,
                         first_of),
              0);
  }

  template <class First>
  void expect_exported(const First& first_of) const {
    const int64_t length = spec_.shape.back();
    int64_t rows = 0;
    int pieces = 0;
    const model::Array array = parameters_.export_arrays(arena_.device(), master()).at(spec_.name);
    array.stream([&](std::span<const float> piece) {
      EXPECT_EQ(std::ssize(piece) % length, 0);
      EXPECT_EQ(wrong_rows(piece, length, rows, first_of), 0) << "piece " << pieces;
      rows += std::ssize(piece) / length;
      ++pieces;
    });
    EXPECT_GT(pieces, 1);
    EXPECT_EQ(rows * length, parameters_.count());
  }

 private:
  const Tensor& master() const { return parameters_.flat().master; }

  template <class First>
  int64_t wrong_rows(std::span<const float> values, int64_t stride, int64_t first_row,
                     const First& first_of) const {
    int64_t wrong = 0;
    const int64_t length = spec_.shape.back();
    for (int64_t row = 0; row < std::ssize(values) / stride; ++row) {
      const float* found = &values[row * stride];
      const int64_t first = first_of(first_row + row);
      bool same = true;
      for (int64_t at = 0; at < stride; ++at) {
        same = same && found[at] == static_cast<float>(first > 0 && at < length ? first + at : 0);
      }
      wrong += same ? 0 : 1;
    }
    return wrong;
  }

  model::ParameterSpec spec_;
  Arena arena_;
  model::Parameters parameters_;
};

TEST_P(Parameters, StreamATableInPiecesAndLetItGrow) {
  for (const int64_t width : {50, 56}) {  // padded, and not
    constexpr int64_t kRows = 90'001, kFewer = 85'000;
    const LargeParameter table(
        device(),
        {.name = "table", .shape = {kRows, width}, .stored_shape = {kRows + 7, 56}, .grows = true});
    const auto up_to = [&](int64_t rows) {
      return [=](int64_t row) { return row < rows ? row * width + 1 : 0; };
    };
    EXPECT_THROW(table.load({kFewer, width}), InputError);
    table.load({kFewer, width}, model::Growth::kAllowed);
    table.expect_stored(up_to(kFewer));

    table.load({kRows, width});
    table.load({10, width}, model::Growth::kAllowed);  // the other rows stay
    table.expect_stored(up_to(kRows));
    table.expect_exported(up_to(kRows));
  }
}

// This rank has heads 2 and 3 of 6, or the last two. Pieces end inside a head, and one of them may
// have nothing for this rank.
TEST_P(Parameters, StreamOnlyTheirOwnHeads) {
  constexpr int64_t kLength = 101, kStored = 104;
  const LargeParameter inner(device(), {.name = "uvqk",
                                        .shape = {2500, 6, 3, kLength},
                                        .stored_shape = {2504, 2, 3, kStored},
                                        .heads_at = 1,
                                        .first_head = 2});
  inner.load({2500, 6, 3, kLength});
  inner.expect_stored(
      [](int64_t row) { return row / 6 < 2500 ? (row / 6 * 18 + 6 + row % 6) * kLength + 1 : 0; });
  inner.expect_exported([](int64_t row) { return row % 18 / 6 == 1 ? row * kLength + 1 : 0; });

  for (const int first_head : {2, 4}) {
    const LargeParameter outer(device(), {.name = "projection",
                                          .shape = {6, 7500, kLength},
                                          .stored_shape = {2, 7504, kStored},
                                          .heads_at = 0,
                                          .first_head = first_head});
    outer.load({6, 7500, kLength});
    outer.expect_stored([&](int64_t row) {
      return row % 7504 < 7500 ? ((first_head + row / 7504) * 7500 + row % 7504) * kLength + 1 : 0;
    });
    outer.expect_exported(
        [&](int64_t row) { return row / 15'000 == first_head / 2 ? row * kLength + 1 : 0; });
  }
}

TEST(ParameterImport, LetsOnlyATableGrowAndOnlyByRows) {
  Arena arena(Device::cpu());
  const model::Parameters parameters(arena, {{.name = "table", .shape = {5, 3}, .grows = true},
                                             {.name = "matrix", .shape = {5, 3}}});
  const auto import = [&](const Shape& table, const Shape& matrix) {
    parameters.import_arrays(
        {{"table", {table, [](const auto&) {}}}, {"matrix", counting_in_pieces(matrix)}},
        parameters.flat().master, model::Growth::kAllowed);
  };
  EXPECT_NO_THROW(import({4, 3}, {5, 3}));
  EXPECT_THROW(import({4, 3}, {4, 3}), InputError);
  for (const Shape& wrong : {Shape{6, 3}, Shape{4, 2}, Shape{15}, Shape{}}) {
    EXPECT_THROW(import(wrong, {5, 3}), InputError) << to_string(wrong);
  }
}

TEST(Initializers, DrawEachPieceByItsOwnIndices) {
  Arena arena(Device::cpu());
  const Shape shape{4300, 1000};
  const model::Parameters parameters(arena, {{"table", shape, {}, {Kind::kUniform, 1}}},
                                     model::Use::kInference);
  parameters.initialize(RandomKey(1));
  const float* values = parameters.at("table").master.data<float>();
  const RandomKey key = model::key_for_name(RandomKey(1), "table");
  int pieces = 0;
  model::for_each_piece(shape, [&](int64_t first, int64_t count) {
    ++pieces;
    for (const int64_t at : {first, first + count - 1}) {
      EXPECT_EQ(values[at], 2 * key.child(at).uniform(0) - 1) << at;
    }
  });
  EXPECT_GT(pieces, 1);
}

TEST(Initializers, HaveTheirDistributions) {
  Arena arena(Device::cpu());
  const Shape shape{200, 200};
  const model::Parameters parameters(arena, {{"constant", shape, {}, {Kind::kConstant, 2}},
                                             {"uniform", shape, {}, {Kind::kUniform, 2}},
                                             {"normal", shape, {}, {Kind::kNormal, 2}},
                                             {"twin", shape, {}, {Kind::kNormal, 2}},
                                             {"cut", shape, {}, {Kind::kTruncatedNormal, 2}}});
  parameters.initialize(RandomKey(1));
  NamedArrays arrays =
      collected(parameters.export_arrays(arena.device(), parameters.flat().master));
  EXPECT_THAT(arrays["constant"].values, ::testing::Each(2));
  EXPECT_NEAR(deviation(arrays["uniform"].values), 2 / std::sqrt(3), 0.02);
  EXPECT_LE(max_abs(arrays["uniform"].values), 2);
  EXPECT_NEAR(deviation(arrays["normal"].values), 2, 0.03);
  EXPECT_NE(arrays["normal"].values, arrays["twin"].values);
  EXPECT_NEAR(deviation(arrays["cut"].values), 2 * 0.8796, 0.03);
  EXPECT_LE(max_abs(arrays["cut"].values), 4);
}

TEST(ParameterImport, NamesWhatIsMissingExtraOrMisshapen) {
  Arena arena(Device::cpu());
  const model::Parameters parameters(arena, two_specs());
  NamedArrays arrays = counting();
  const auto import = [&] { parameters.import_arrays(streamed(arrays), parameters.flat().master); };
  arrays["cube"].shape = {4, 3};
  EXPECT_THAT(import, ThrowsMessage<InputError>(HasSubstr("cube has shape [2, 2, 3]")));
  arrays.erase("cube");
  EXPECT_THAT(import, ThrowsMessage<InputError>(HasSubstr("no values for parameter cube")));
  arrays["sphere"] = {{1}, {0}};
  EXPECT_THAT(import, ThrowsMessage<InputError>(HasSubstr("sphere")));
}

}  // namespace
}  // namespace hastu::test
