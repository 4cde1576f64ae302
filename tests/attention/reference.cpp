#include "attention/reference.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <sstream>
#include <utility>

#include "attention/oracle.h"
#include "support/fixtures.h"

namespace hastu::test {
namespace {

// Says where a value of an activation lies, or of a table if there are no offsets.
std::string locate(const Batch& batch, const std::vector<int32_t>& offsets, int width,
                   size_t index) {
  if (offsets.empty()) return "entry " + std::to_string(index);
  const auto row = static_cast<int>(index / width);
  const auto sequence = std::ranges::upper_bound(offsets, row) - offsets.begin() - 1;
  std::ostringstream text;
  if (sequence == batch.sequences()) {
    text << "spare row " << row - offsets.back();
  } else {
    text << "sequence " << sequence << " (" << batch.query_lengths[sequence] << " queries, "
         << batch.key_lengths[sequence] << " keys) row " << row - offsets[sequence];
  }
  text << " head " << index % width / batch.head_dim << " column " << index % batch.head_dim;
  return text.str();
}

std::string locate_in_bias(const Batch& batch, size_t index) {
  const size_t row = index / batch.bias_size;
  const size_t plane = row / batch.bias_size;
  std::ostringstream text;
  text << "sequence " << plane / batch.dense_bias.planes << " plane "
       << plane % batch.dense_bias.planes << " position " << row % batch.bias_size << " key "
       << index % batch.bias_size;
  return text.str();
}

}  // namespace

Reference& Reference::of(const BatchSpec& spec) {
  static std::map<std::string, Reference> known;
  static std::string owner;
  const std::string test = ::testing::UnitTest::GetInstance()->current_test_info()->name();
  const std::string without_path = test.substr(0, test.find('/'));
  if (std::exchange(owner, without_path) != without_path) known.clear();

  const std::string name = describe(spec);
  if (!known.contains(name)) known.emplace(name, Batch(spec));
  return known.at(name);
}

Reference::Reference(Batch batch)
    : batch_(std::move(batch)), exact_(oracle(batch_, Precision::kFp64)) {}

void Reference::expect_matches(const Device& device, const Results& found) {
  if (device.is_cuda() && plain_ == Results{}) {
    plain_ = oracle(batch_, batch_.fp16 ? Precision::kFp16 : Precision::kBf16);
  }
  const auto expect = [&](const char* name, std::vector<float> Results::*part, double factor,
                          const std::vector<int32_t>& offsets) {
    const std::vector<float>& got = found.*part;
    const std::vector<float>& exact = exact_.*part;
    ASSERT_EQ(got.size(), exact.size()) << name;
    const double allowed =
        device.is_cuda() ? factor * max_difference(plain_.*part, exact) : 1e-5 * max_abs(exact);
    const int width = &offsets == &batch_.key_offsets ? batch_.key_width() : batch_.row_width();
    const size_t used = offsets.empty() ? got.size() : size_t{1} * offsets.back() * width;
    const bool is_dbias = part == &Results::dbias;
    std::vector<size_t> wrong;
    for (size_t index = 0; index < got.size(); ++index) {
      const bool unused = index >= used || (is_dbias && exact[index] == 0);
      if (!(std::abs(got[index] - exact[index]) <= (unused ? 0 : allowed))) wrong.push_back(index);
    }
    if (wrong.empty()) return;
    std::ostringstream examples;
    for (const size_t index : std::set{wrong.front(), wrong[wrong.size() / 2], wrong.back()}) {
      examples << "\n  "
               << (is_dbias ? locate_in_bias(batch_, index) : locate(batch_, offsets, width, index))
               << ": " << got[index] << ", expected " << exact[index];
    }
    ADD_FAILURE() << name << ": " << wrong.size() << " of " << got.size() << " values err by up to "
                  << max_difference(got, exact) << ", allowed " << allowed << examples.str()
                  << "\n  in " << describe(batch_);
  };
  expect("out", &Results::out, 2, batch_.query_offsets);
  expect("dq", &Results::dq, 5, batch_.query_offsets);
  expect("dk", &Results::dk, 5, batch_.key_offsets);
  expect("dv", &Results::dv, 5, batch_.key_offsets);
  expect("dposition", &Results::dposition, 5, {});
  expect("dtime", &Results::dtime, 5, {});
  expect("dbias", &Results::dbias, 5, {});
}

}  // namespace hastu::test
