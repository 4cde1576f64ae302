// Makes archives and compressed files.
#pragma once

#include <archive.h>
#include <archive_entry.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace hastu::data {

using Members = std::vector<std::pair<std::string, std::string>>;  // name and contents

struct Packing {
  const char* name;
  int (*format)(archive*);
  int (*filter)(archive*);
};
inline const Packing kGzip{"gz", archive_write_set_format_raw, archive_write_add_filter_gzip};
inline const Packing kZip{"zip", archive_write_set_format_zip, archive_write_add_filter_none};
inline const Packing kTarGzip{"tar.gz", archive_write_set_format_ustar,
                              archive_write_add_filter_gzip};

inline std::string pack(const Packing& packing, const Members& members) {
  size_t room = 1 << 16;
  for (const auto& member : members) room += 2 * member.second.size();
  std::string bytes(room, '\0');
  size_t size = 0;
  const std::unique_ptr<archive, int (*)(archive*)> writer(archive_write_new(), archive_write_free);
  packing.format(writer.get());
  packing.filter(writer.get());
  archive_write_set_bytes_in_last_block(writer.get(), 1);
  archive_write_open_memory(writer.get(), bytes.data(), bytes.size(), &size);
  for (const auto& [name, contents] : members) {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                         archive_entry_free);
    archive_entry_set_pathname(entry.get(), name.c_str());
    archive_entry_set_filetype(entry.get(), AE_IFREG);
    archive_entry_set_size(entry.get(), std::ssize(contents));
    archive_write_header(writer.get(), entry.get());
    archive_write_data(writer.get(), contents.data(), contents.size());
  }
  EXPECT_EQ(archive_write_close(writer.get()), ARCHIVE_OK);
  return bytes.substr(0, size);
}

}  // namespace hastu::data
