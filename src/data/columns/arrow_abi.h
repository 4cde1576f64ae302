// The three structures of Arrow's C interface, by which programs share columns without linking to
// each other: https://arrow.apache.org/docs/format/CDataInterface.html. The macros are the
// standard's, and keep Arrow's own headers from defining them again.
#pragma once

#include <cstdint>

extern "C" {

#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

struct ArrowSchema {
  const char* format;
  const char* name;
  const char* metadata;
  int64_t flags;
  int64_t n_children;
  ArrowSchema** children;
  ArrowSchema* dictionary;
  void (*release)(ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  int64_t length;
  int64_t null_count;
  int64_t offset;
  int64_t n_buffers;
  int64_t n_children;
  const void** buffers;
  ArrowArray** children;
  ArrowArray* dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};

#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE

struct ArrowArrayStream {
  int (*get_schema)(ArrowArrayStream*, ArrowSchema*);
  int (*get_next)(ArrowArrayStream*, ArrowArray*);
  const char* (*get_last_error)(ArrowArrayStream*);
  void (*release)(ArrowArrayStream*);
  void* private_data;
};

#endif

// The Parquet plug-in's entry for reading, which throws a std::exception if the file is damaged. It
// streams the file's top-level `fields`, which are in rising order, or all if they are null. The
// number in its name is the version of this interface.
void hastu_read_parquet_2(const char* path, const int* fields, int field_count, int64_t batch_rows,
                          ArrowArrayStream* stream);
}
