#include "core/version.h"

namespace hastu {

const char* version() {
  return HASTU_VERSION;
}

}  // namespace hastu
