#include "store/attributes.h"

#include <gtest/gtest.h>

#include "data/items/attribute_reader.h"
#include "support/fixtures.h"

namespace hastu::store {
namespace {

TEST(StoredAttributes, ComeBackWhole) {
  const test::ScratchFolder folder;
  const data::AttributeTable table = data::read_attributes(folder.write(
      "items.csv", "item,title,tags,price,vector,unused\na,A ball,x|y,0.1,[0.5 1],\nb,,y,,,\n"));
  FileWriter writer;
  add_attributes(writer, "items", table);
  writer.write(folder / "file", kExportFormat, {});

  const StoredFile file(folder / "file", kExportFormat);
  EXPECT_EQ(read_attributes(file, "items"), table);
  EXPECT_TRUE(read_attributes(file, "users").empty());
}

}  // namespace
}  // namespace hastu::store
