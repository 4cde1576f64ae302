#pragma once

namespace hastu {

const char* version();  // as in "0.2.0"

}  // namespace hastu
