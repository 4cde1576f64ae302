#include "model/plain_rig.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <string>

#include "data/log/id_key.h"
#include "model/arrays_rig.h"
#include "model/vocabulary.h"

namespace hastu::test {
namespace {

using Row = std::vector<double>;

double silu(double x) {
  return x / (1 + std::exp(-x));
}

double dot(const double* a, const double* b, size_t count) {
  return std::inner_product(a, a + count, b, 0.0);
}

Row unit(Row row) {
  const double length = std::sqrt(dot(row.data(), row.data(), row.size()));
  for (double& x : row) x /= length;
  return row;
}

struct Token {
  Row row;
  int64_t time;  // as a key
  int64_t now;   // from which it measures the ages of keys
};

class PlainModel {
 public:
  PlainModel(const model::Model& model, const data::Interactions& log)
      : config_(model.config()),
        log_(log),
        weights_(collected(model.export_weights())),
        tables_(model.export_tables()) {}

  // The unit vector of each prediction.
  std::vector<Row> predictions(const model::Window& window) const {
    std::vector<size_t> predicting;
    std::vector<Token> tokens = tokens_of(window, predicting);
    const size_t contexts =
        std::ranges::count(config_.schema.features, model::Scope::kUser, &model::Feature::scope);
    const size_t history = tokens.size() - window.candidates;
    for (size_t index = 0; index < tokens.size(); ++index) {
      const size_t place = std::min(index, history);
      add(tokens[index].row, "position_embedding.weight",
          std::min<size_t>(config_.time_encoding ? history - place : place, config_.positions - 1));
      const auto age = static_cast<double>(tokens.back().time - tokens[index].time);
      add(tokens[index].row, "time_embedding.weight",
          static_cast<size_t>(std::min(std::sqrt(age / 60), 2048.0)));
    }
    const size_t group = config_.ranking ? config_.ranking->candidate_group : 1;
    const model::LongHistory& spans = config_.long_history;
    const size_t each = config_.schema.tokens_per_event();
    const auto is_causal = [&](size_t i, size_t j) {
      return j <= i && (j < history || (j - history) / group == (i - history) / group);
    };
    for (int index = 0; index < config_.layers - spans.late_layers; ++index) {
      layer(index, tokens, [&](size_t i, size_t j) {
        if (config_.contexts_see_history && i < contexts) return j < history;
        return is_causal(i, j) &&
               (spans.window == 0 || i - j <= spans.window * each ||
                j < contexts + spans.prefix * each || i + spans.suffix * each >= history);
      });
    }
    const size_t older = history - std::min(window.length, spans.late_events) * each;
    std::vector<Token> latest(tokens.begin() + older, tokens.end());
    for (int index = config_.layers - spans.late_layers; index < config_.layers; ++index) {
      layer(index, latest, [&](size_t i, size_t j) { return is_causal(older + i, older + j); });
    }
    std::ranges::copy(latest, tokens.begin() + older);
    std::vector<Row> rows;
    rows.reserve(predicting.size());
    for (const size_t index : predicting) rows.push_back(unit(tokens[index].row));
    return rows;
  }

  Row embedding(const model::Feature& feature, int32_t value) const {
    const bool of_user = feature.scope == model::Scope::kUser;
    if (!feature.is_dynamic()) {
      Row row(config_.width);
      const std::string table =
          of_user ? "context_embedding." + feature.name : feature.name + "_embedding";
      if (value != model::kUnknown) add(row, table + ".weight", value);
      return row;
    }
    const embedding::Snapshot& snapshot = tables_.at(feature.table.name);
    const size_t width = snapshot.rows.size() / snapshot.keys.size();
    const auto found =
        value == model::kUnknown
            ? snapshot.keys.end()
            : std::ranges::find(snapshot.keys,
                                data::key_of(model::column_of(log_, feature).ids[value]));
    Row row(width);
    if (found != snapshot.keys.end()) {
      std::copy_n(&snapshot.rows[(found - snapshot.keys.begin()) * width], width, row.begin());
    }
    return mlp(of_user ? "context_mlp" : "item_mlp", row, false);
  }

  Row mlp(const std::string& name, Row row, bool gelu) const {
    for (int map = 0; weights_.contains(name + "." + std::to_string(map) + ".weight"); ++map) {
      for (double& x : row) {
        if (map > 0) x = gelu ? x * std::erfc(-x / std::sqrt(2)) / 2 : std::max(x, 0.0);
      }
      row = linear(name + "." + std::to_string(map), row);
    }
    return row;
  }

 private:
  std::vector<Token> tokens_of(const model::Window& window, std::vector<size_t>& predicting) const {
    std::vector<Token> tokens;
    const auto append = [&](const model::Feature& feature, int64_t at, int64_t time, int64_t now) {
      if (feature.combine == model::Combine::kToken)
        tokens.push_back({Row(config_.width), time, now});
      const Row term = embedding(feature, model::column_of(log_, feature).values[at]);
      for (size_t column = 0; column < term.size(); ++column) {
        tokens.back().row[column] += std::sqrt(config_.width) * term[column];
      }
    };
    const int64_t start = log_.times[window.first];
    for (const model::Feature& feature : config_.schema.features) {
      if (feature.scope == model::Scope::kUser) append(feature, window.sample, start, start);
    }
    const int64_t end = window.first + window.length;
    for (int64_t event = window.first; event < end + window.candidates; ++event) {
      if (event >= window.first + window.unscored) predicting.push_back(tokens.size());
      const int64_t time = log_.times[std::min(event, end - 1)];
      const int64_t now =
          config_.time_bias == model::TimeBias::kNextEvent ? log_.times[event + 1] : time;
      append(config_.schema.item(), event, time, now);
      for (const model::Feature& feature : config_.schema.features) {
        if (feature.scope == model::Scope::kEvent && event < end) append(feature, event, time, now);
      }
    }
    return tokens;
  }

  void add(Row& row, const std::string& name, size_t index = 0) const {
    const auto found = weights_.find(name);
    for (size_t at = 0; found != weights_.end() && at < row.size(); ++at) {
      row[at] += found->second.values.at(index * row.size() + at);
    }
  }

  double bias(const std::string& layer, const std::vector<Token>& tokens, int i, int j) const {
    const int reach = config_.positions - 1;
    const auto gap = std::max<double>(1, std::abs(tokens[i].now - tokens[j].time));
    Row sum(1);
    add(sum, layer + "position_bias", reach + std::clamp(j - i, -reach, reach));
    add(sum, layer + "time_bias", static_cast<size_t>(std::log(gap) / 0.301));
    return sum[0];
  }

  template <class Sees>
  void layer(int index, std::vector<Token>& rows, Sees sees) const {
    const std::string name = "layers." + std::to_string(index) + ".";
    const size_t size = config_.head_dim;
    const double alpha = config_.variant == model::Variant::kNvidia ? 1 / std::sqrt(size) : 1;
    const int divisor = config_.divisor > 0 ? config_.divisor : config_.positions;
    std::vector<Row> uvqk(rows.size());  // head by head
    for (size_t i = 0; i < rows.size(); ++i) {
      uvqk[i] = linear(name + "uvqk", norm(name + "input_norm", rows[i].row));
      std::ranges::transform(uvqk[i], uvqk[i].begin(), silu);
    }
    const auto part = [&](size_t i, size_t head, size_t which) {
      return &uvqk[i][(4 * head + which) * size];
    };
    for (size_t i = 0; i < rows.size(); ++i) {
      Row mixed(config_.heads * size);
      for (size_t j = 0; j < rows.size(); ++j) {
        if (!sees(i, j)) continue;
        const double shift = bias(name, rows, i, j);
        for (int head = 0; head < config_.heads; ++head) {
          const double weight =
              silu(alpha * (dot(part(i, head, 2), part(j, head, 3), size) + shift));
          for (size_t at = 0; at < size; ++at) {
            mixed[head * size + at] += weight * part(j, head, 1)[at] / divisor;
          }
        }
      }
      mixed = norm(name + "output_norm", mixed);
      for (size_t at = 0; at < mixed.size(); ++at) mixed[at] *= part(i, at / size, 0)[at % size];
      std::ranges::transform(rows[i].row, linear(name + "projection", mixed), rows[i].row.begin(),
                             std::plus<>());
    }
  }

  Row linear(const std::string& name, const Row& row) const {
    const std::vector<float>& weight = weights_.at(name + ".weight").values;
    Row out(weight.size() / row.size());
    for (size_t at = 0; at < weight.size(); ++at) {
      out[at % out.size()] += row[at / out.size()] * weight[at];
    }
    add(out, name + ".bias");
    return out;
  }

  Row norm(const std::string& name, Row row) const {
    const auto count = static_cast<double>(row.size());
    const double mean = std::reduce(row.begin(), row.end()) / count;
    for (double& x : row) x -= mean;
    const double variance = dot(row.data(), row.data(), row.size()) / count;
    for (double& x : row) x /= std::sqrt(variance + config_.norm_epsilon);
    if (!weights_.contains(name + ".weight")) return row;
    std::ranges::transform(row, weights_.at(name + ".weight").values, row.begin(),
                           std::multiplies<>());
    add(row, name + ".bias");
    return row;
  }

  const model::ModelConfig& config_;
  const data::Interactions& log_;
  NamedArrays weights_;
  std::map<std::string, embedding::Snapshot> tables_;
};

}  // namespace

std::vector<float> plain_logits(const model::Model& model, const data::Interactions& log,
                                const model::Window& window) {
  const PlainModel plain(model, log);
  const bool gelu = model.config().ranking->activation == model::Activation::kGelu;
  std::vector<float> logits;
  for (const Row& prediction : plain.predictions(window)) {
    const Row row = plain.mlp("head", prediction, gelu);
    logits.insert(logits.end(), row.begin(), row.end());
  }
  return logits;
}

std::vector<float> plain_scores(const model::Model& model, const data::Interactions& log,
                                const model::Window& window) {
  const PlainModel plain(model, log);
  std::vector<Row> items(log.item_count());
  for (int32_t item = 0; item < log.item_count(); ++item) {
    items[item] = unit(plain.embedding(model.config().schema.item(), item));
  }
  std::vector<float> scores;
  for (const Row& user : plain.predictions(window)) {
    for (const Row& item : items) {
      scores.push_back(static_cast<float>(dot(user.data(), item.data(), user.size())));
    }
  }
  return scores;
}

}  // namespace hastu::test
