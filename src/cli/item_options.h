// --items, for the commands that open a model.
#pragma once

#include <CLI/CLI.hpp>
#include <string>

#include "data/items/attribute_reader.h"
#include "infer/trained.h"
#include "store/stored_model.h"

namespace hastu::cli {

// How to read a table that is newer than the model's: with its columns' types, and as its log was.
inline data::AttributeOptions newer_than(const store::StoredModel& stored) {
  const model::Attributes* own = stored.vocabulary.item_attributes();
  return {.reading = stored.state.read_options,
          .known = &stored.vocabulary.items(),
          .older = own != nullptr ? &own->table : nullptr};
}

class ItemOptions {
 public:
  // After any options for reading a log, whose --encoding it shares.
  void add_to(CLI::App& command) {
    CLI::Option* items =
        command.add_option("--items", path_, "A table of items, newer than the model's")
            ->type_name("FILE");
    command.add_option("--item-types", types_, "Its column of IDs, and its new columns' types")
        ->type_name("id=COLUMN,COLUMN=TYPE")
        ->needs(items);
    encoding_ = command.get_option_no_throw("--encoding");
    if (encoding_ == nullptr) {
      encoding_ =
          command.add_option("--encoding", "The table's (default: that of the model's log)")
              ->type_name("NAME")
              ->needs(items);
    }
  }

  infer::NewerItems resolve() const {
    const auto read = [path = path_, types = types_,
                       encoding = encoding_->as<std::string>()](const store::StoredModel& stored) {
      data::AttributeOptions options = newer_than(stored);
      options.types = types;
      if (!encoding.empty()) options.reading.encoding = encoding;
      return data::read_attributes(path, options);
    };
    return {path_, read};
  }

 private:
  std::filesystem::path path_;
  std::string types_;
  CLI::Option* encoding_ = nullptr;
};

}  // namespace hastu::cli
