#include "model/lexicon.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <string>
#include <utility>

#include "core/error.h"
#include "core/text.h"

namespace hastu::model {
namespace {

using data::Attribute;
using data::AttributeType;

constexpr int32_t kMostWords = 1 << 17;  // the commonest, of all columns together
constexpr int64_t kQuantiles = 16;
constexpr int64_t kRowsOfATask = 1024;

bool has_words(const Attribute& column) {
  return column.type == AttributeType::kCategory || column.type == AttributeType::kTags ||
         column.type == AttributeType::kText;
}

// Calls visit(word), in lower case. A word is a run of letters and digits; or one character of
// Chinese, Japanese or Korean, which take three bytes from 0xE3 on, and have few spaces or none.
template <class Visit>
void for_each_word(std::string_view text, const Visit& visit) {
  const auto byte = [&](size_t at) { return static_cast<unsigned char>(text[at]); };
  const auto is_ideograph = [&](size_t at) { return byte(at) >= 0xE3 && byte(at) <= 0xED; };
  const auto is_in_word = [&](size_t at) {
    return byte(at) >= 0x80 ? !is_ideograph(at) : is_letter(text[at]) || is_digit(text[at]);
  };
  for (size_t begin = 0, end = 0; begin < text.size(); begin = std::max(end, begin + 1)) {
    end = is_ideograph(begin) ? begin + 3 : begin;
    if (end == begin) {
      while (end < text.size() && is_in_word(end)) ++end;
    }
    if (end > begin) visit(lower_case(text.substr(begin, end - begin)));
  }
}

// Calls visit(term) for each of a cell's categories, tags or words.
template <class Visit>
void for_each_term(const Attribute& column, int32_t row, const Visit& visit) {
  std::string term = column.name + '=';
  const size_t prefix = term.size();
  const auto take = [&](std::string_view word) { visit(term.replace(prefix, term.npos, word)); };
  for (const int32_t entry : column.of_row(column.entries, row)) {
    if (column.type == AttributeType::kText) {
      for_each_word(column.values[entry], take);
    } else {
      take(column.values[entry]);
    }
  }
}

// The quantiles of a number, and the dimensions of a vector, are consecutive terms.
std::string numbered_term(const Attribute& column, int64_t number) {
  return fmt::format("{}{}{}", column.name, column.type == AttributeType::kNumber ? '<' : '#',
                     number);
}

struct TermRun {
  int32_t first = 0;
  std::span<const double> values;
};

TermRun run_of(const Lexicon& lexicon, const Attribute& column) {
  const int32_t first = lexicon.terms.find(numbered_term(column, 0)).value_or(0);
  int32_t count = 0;
  while (lexicon.terms.find(numbered_term(column, count)) == first + count) ++count;
  return {first, std::span(lexicon.values).subspan(first, count)};
}

void add_term(Lexicon& lexicon, std::string_view term, double value) {
  if (lexicon.terms.add(term) == std::ssize(lexicon.values)) lexicon.values.push_back(value);
}

void add_words(Lexicon& lexicon, const data::AttributeTable& table, int32_t logged_rows) {
  struct Use {
    int32_t rows = 0;
    int32_t first_row = 0;
    int32_t last_row = -1;
  };
  data::IdMap words;
  std::vector<Use> uses;
  for (const Attribute& column : table.columns) {
    for (int32_t row = 0; has_words(column) && row < table.ids.size(); ++row) {
      for_each_term(column, row, [&](std::string_view term) {
        const int32_t word = words.add(term);
        if (word == std::ssize(uses)) uses.push_back({.first_row = row});
        if (std::exchange(uses[word].last_row, row) != row) ++uses[word].rows;
      });
    }
  }
  std::vector<int32_t> order(uses.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int32_t word) { return uses[word].rows; });
  for (const int32_t word : order) {
    if (uses[word].rows < 2 || lexicon.terms.size() >= kMostWords) break;
    if (uses[word].first_row >= logged_rows) continue;
    add_term(lexicon, words[word],
             std::log(1 + static_cast<double>(table.ids.size()) / uses[word].rows));
  }
}

void add_quantiles(Lexicon& lexicon, const Attribute& column) {
  std::vector<double> numbers = column.numbers;
  std::erase_if(numbers, [](double number) { return !std::isfinite(number); });
  if (numbers.empty()) return;
  std::ranges::sort(numbers);
  std::vector<double> quantiles;
  for (int64_t step = 0; step <= kQuantiles; ++step) {
    const double quantile = numbers[step * (std::ssize(numbers) - 1) / kQuantiles];
    if (quantiles.empty() || quantile > quantiles.back()) quantiles.push_back(quantile);
  }
  for (int64_t index = 0; index < std::ssize(quantiles); ++index) {
    add_term(lexicon, numbered_term(column, index), quantiles[index]);
  }
}

// Encoders' vectors tend to share a direction, which would drown their differences.
void add_dimensions(Lexicon& lexicon, const Attribute& column) {
  std::vector<double> means;
  double count = 0;
  for (int32_t row = 0; row + 1 < std::ssize(column.offsets); ++row) {
    const std::span<const float> vector = column.of_row(column.vectors, row);
    if (vector.empty()) continue;
    means.resize(vector.size());
    ++count;
    for (size_t at = 0; at < vector.size(); ++at) means[at] += (vector[at] - means[at]) / count;
  }
  const int64_t dimensions = std::ssize(means);
  for (int64_t at = 0; at < dimensions; ++at)
    add_term(lexicon, numbered_term(column, at), means[at]);
  for (int64_t at = dimensions; at % 8 != 0; ++at) {
    add_term(lexicon, "padding " + numbered_term(column, at), 0);
  }
}

using Bag = std::vector<ops::BagEntry>;

// Every column weighs the same, however many words it has.
void put_words(const Lexicon& lexicon, const Attribute& column, int32_t row, Bag& bag) {
  const int64_t first = std::ssize(bag);
  for_each_term(column, row, [&](std::string_view term) {
    if (const std::optional<int32_t> found = lexicon.terms.find(term)) {
      bag.push_back({*found, static_cast<float>(lexicon.values[*found])});
    }
  });
  std::ranges::sort(bag.begin() + first, bag.end(), {}, &ops::BagEntry::row);
  bag.erase(std::ranges::unique(bag.begin() + first, bag.end(), {}, &ops::BagEntry::row).begin(),
            bag.end());
  const std::span<ops::BagEntry> own = std::span(bag).subspan(first);
  float squares = 0;
  for (const ops::BagEntry& entry : own) squares += entry.weight * entry.weight;
  for (ops::BagEntry& entry : own) entry.weight /= std::sqrt(squares);
}

void put_number(TermRun quantiles, double number, Bag& bag) {
  if (quantiles.values.empty() || std::isnan(number)) return;
  const auto above = static_cast<int32_t>(std::ranges::upper_bound(quantiles.values, number) -
                                          quantiles.values.begin());
  if (above == 0 || above == std::ssize(quantiles.values)) {
    return bag.push_back({quantiles.first + std::max(above - 1, 0), 1});
  }
  const double lower = quantiles.values[above - 1];
  const auto share = static_cast<float>((number - lower) / (quantiles.values[above] - lower));
  bag.push_back({quantiles.first + above - 1, 1 - share});
  if (share > 0) bag.push_back({quantiles.first + above, share});
}

void write_vector(std::span<const double> means, std::span<const float> vector, float* out) {
  double squares = 0;
  for (size_t at = 0; at < vector.size(); ++at) squares += std::pow(vector[at] - means[at], 2);
  for (size_t at = 0; squares > 0 && at < vector.size(); ++at) {
    out[at] = static_cast<float>((vector[at] - means[at]) / std::sqrt(squares));
  }
}

VectorBlock block_of(TermRun means, const Attribute& column, int64_t first, int64_t count) {
  const auto dimensions = static_cast<int32_t>(means.values.size());
  VectorBlock block{means.first, round_up(dimensions, 8)};
  block.values.resize(count * block.terms);
  for (int64_t row = first; row < first + count; ++row) {
    const std::span<const float> vector = column.of_row(column.vectors, static_cast<int32_t>(row));
    if (!vector.empty() && std::ssize(vector) != dimensions) {
      throw InputError("the model's vectors in {} have {} numbers, and these have {}",
                       cite(column.name), dimensions, vector.size());
    }
    write_vector(means.values, vector, block.values.data() + (row - first) * block.terms);
  }
  return block;
}

}  // namespace

Lexicon extended(Lexicon lexicon, const data::AttributeTable& table, int32_t logged_rows) {
  add_words(lexicon, table, logged_rows);
  for (const Attribute& column : table.columns) {
    if (has_words(column) || !run_of(lexicon, column).values.empty()) continue;
    if (column.type == AttributeType::kNumber) add_quantiles(lexicon, column);
    if (column.type == AttributeType::kVector) add_dimensions(lexicon, column);
  }
  return lexicon;
}

EncodedRows EncodedRows::padded_to(int64_t rows) && {
  offsets.resize(rows + 1, std::ssize(entries));
  for (VectorBlock& block : blocks) block.values.resize(rows * block.terms);
  return std::move(*this);
}

void EncodedRows::scale(float factor) {
  for (ops::BagEntry& entry : entries) entry.weight *= factor;
  for (VectorBlock& block : blocks) {
    for (float& value : block.values) value *= factor;
  }
}

EncodedRows encode(const Lexicon& lexicon, const data::AttributeTable& table, int64_t first,
                   int64_t count, Vectors vectors) {
  EncodedRows encoded;
  std::vector<TermRun> runs;
  for (const Attribute& column : table.columns) {
    const TermRun run = runs.emplace_back(run_of(lexicon, column));
    if (column.type != AttributeType::kVector || run.values.empty()) continue;
    if (vectors != Vectors::kLeftOut) encoded.blocks.push_back(block_of(run, column, first, count));
  }
  const std::vector<VectorBlock> in_bags =
      vectors == Vectors::kInBags ? std::exchange(encoded.blocks, {}) : std::vector<VectorBlock>();
  const auto put_row = [&](int32_t row, Bag& bag) {
    for (size_t index = 0; index < runs.size(); ++index) {
      const Attribute& column = table.columns[index];
      if (has_words(column)) put_words(lexicon, column, row, bag);
      if (column.type != AttributeType::kNumber) continue;
      for (const double number : column.of_row(column.numbers, row))
        put_number(runs[index], number, bag);
    }
    for (const VectorBlock& block : in_bags) {
      for (int32_t at = 0; at < block.terms; ++at) {
        const float weight = block.values[(row - first) * block.terms + at];
        if (weight != 0) bag.push_back({block.first_term + at, weight});
      }
    }
  };

  encoded.offsets.resize(count + 1);
  std::vector<Bag> parts(ceil_div(count, kRowsOfATask));
#pragma omp parallel for schedule(dynamic) if (parts.size() > 1)
  for (int64_t part = 0; part < std::ssize(parts); ++part) {
    for (int64_t at = part * kRowsOfATask; at < std::min(count, (part + 1) * kRowsOfATask); ++at) {
      const int64_t before = std::ssize(parts[part]);
      put_row(static_cast<int32_t>(first + at), parts[part]);
      encoded.offsets[at + 1] = std::ssize(parts[part]) - before;
    }
  }
  std::partial_sum(encoded.offsets.begin(), encoded.offsets.end(), encoded.offsets.begin());
  encoded.entries.reserve(encoded.offsets.back());
  for (const Bag& part : parts)
    encoded.entries.insert(encoded.entries.end(), part.begin(), part.end());
  return encoded;
}

}  // namespace hastu::model
