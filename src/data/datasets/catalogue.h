// The public data sets that hastu can fetch, and where their publishers keep them.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hastu::data {

struct Publication {
  std::string name;
  std::string site;  // the address of the folder that has the archive
  std::string archive;
  std::string checksum;  // SHA-256 or MD5, in hexadecimal; empty if the set changes

  std::string folder;              // in the archive
  std::vector<std::string> files;  // under it: those that hastu reads, a log first
  std::string terms;
};

std::span<const Publication> publications();
std::string publication_names();

// Throws an InputError that lists the names if there is no such set.
const Publication& publication(std::string_view name);

}  // namespace hastu::data
