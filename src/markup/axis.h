// A chart's axis: its range, its round numbers, and where a value lies on it.
#pragma once

#include <string>
#include <vector>

namespace hastu::markup {

struct Tick {
  double value = 0;
  std::string label;
};

struct Axis {
  std::string title;
  bool is_logarithmic = false;
  double low = 0;
  double high = 1;
  std::vector<Tick> ticks;  // few enough for a phone

  double share(double value) const;  // 0 at `low`, and 1 at `high`
};

std::string amount_text(double value, const std::string& unit);  // "16 KiB" for a size

// Whether a value is positive, and far enough from overflow for a logarithmic axis.
inline bool is_drawable(double value) {
  return value > 1e-100 && value < 1e100;
}

// Each covers the finite range from `low` to `high`, which may be one point.
Axis linear_axis(const std::string& title, double low, double high);  // and 0
// These two are logarithmic, and need `low` to be positive.
Axis doubling_axis(const std::string& title, double low, double high);
Axis decade_axis(const std::string& title, double low, double high);

}  // namespace hastu::markup
