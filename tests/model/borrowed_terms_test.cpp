#include "model/borrowed_terms.h"

#include <gmock/gmock.h>

#include "core/error.h"
#include "data/items/attribute_reader.h"
#include "support/fixtures.h"

namespace hastu::test {
namespace {

// Four trained items on two shelves, and a new one.
model::Attributes two_shelves() {
  const ScratchFolder folder;
  model::Attributes attributes{data::read_attributes(
      folder.write("items.csv", "item_id,shelf\n1,a\n2,a\n3,b\n4,b\n5,a\n"), {})};
  attributes.lexicon = model::extended({}, attributes.table, /*logged_rows=*/4);
  return attributes;
}

// With their terms, the items' vectors are (3, 1), (5, 1), (0, 7) and (0, 3), whose mean is (2, 3).
// Those of shelf a, centred, sum to (4, -4), of which its term gets a half over (2 items + 1).
TEST(BorrowedTerms, GetAShareOfTheirItemsCentredVectors) {
  const model::Array terms = model::Array::of({2, 2}, {1, 0, 0, 1});
  const model::Array own = model::Array::of({4, 2}, {2, 1, 4, 1, 0, 6, 0, 2});
  EXPECT_THAT(
      with_borrowed_rows(terms, own, two_shelves()).collect(),
      ::testing::Pointwise(::testing::FloatNear(1e-6), {5.0F / 3, -2.0F / 3, -2.0F / 3, 5.0F / 3}));
}

TEST(BorrowedTerms, MustFitTheTable) {
  const model::Array own = model::Array::of({4, 1}, {1, 2, 3, 4});
  EXPECT_THROW(with_borrowed_rows(model::Array::of({3, 1}, {1, 2, 3}), own, two_shelves()),
               InputError);
}

}  // namespace
}  // namespace hastu::test
