// A chart in SVG. Places are percentages, so that the plot takes the page's width and its text
// keeps its size.
#pragma once

#include <string>
#include <vector>

#include "markup/axis.h"
#include "markup/html.h"

namespace hastu::markup {

struct Xy {
  double x = 0;
  double y = 0;
};

// `classes` are the style sheet's: a colour from series(), say, and "hollow".
class Chart {
 public:
  Chart(Axis x, Axis y, int height);

  static std::string series(size_t index);

  void line(const std::vector<Xy>& points, const std::string& classes);
  void dot(Xy point, double radius, const std::string& classes, const std::string& tooltip);
  // Beside the point. One that finds no free room is left out, so add the most needed first.
  void label(Xy point, const std::string& text, const std::string& classes);
  void key(const std::string& text, const std::string& classes);  // in the legend

  Html html(const std::string& description) const;

 private:
  struct Label {
    Xy place;
    std::string text;
    std::string classes;
  };

  Xy place_of(Xy point) const;  // in fractions of the plot, from the top left
  Html frame() const;
  Html labels(double width) const;

  Axis x_;
  Axis y_;
  int height_;  // pixels
  Html lines_;
  Html dots_;
  Html legend_;
  std::vector<Xy> obstacles_;
  std::vector<Label> labels_;
};

}  // namespace hastu::markup
