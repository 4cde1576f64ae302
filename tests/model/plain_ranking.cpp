// The ranking model with no batching, padding or de-duplication, as the oracle of the real one.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "data/log/id_key.h"
#include "model/feature_rig.h"

namespace hastu::test {
namespace {

using Row = std::vector<double>;

double silu(double x) {
  return x / (1 + std::exp(-x));
}

double dot(const double* a, const double* b, size_t count) {
  return std::inner_product(a, a + count, b, 0.0);
}

class PlainModel {
 public:
  explicit PlainModel(const model::Model& model)
      : config_(model.config()), weights_(model.export_weights()), tables_(model.export_tables()) {}

  Row token(const std::string& table, std::string_view id, const char* projection) const {
    const embedding::Snapshot& snapshot = tables_.at(table);
    const size_t width = snapshot.rows.size() / snapshot.keys.size();
    const auto found = std::ranges::find(snapshot.keys, data::key_of(id));
    Row row(width);
    if (found != snapshot.keys.end()) {
      std::copy_n(&snapshot.rows[(found - snapshot.keys.begin()) * width], width, row.begin());
    }
    for (double& x : row = mlp(projection, row, false)) x *= std::sqrt(config_.width);
    return row;
  }

  void add(Row& row, const std::string& name, size_t index = 0) const {
    if (!weights_.contains(name)) return;
    for (size_t at = 0; at < row.size(); ++at) {
      row[at] += weights_.at(name).values.at(index * row.size() + at);
    }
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

  template <class Sees>
  void layer(const std::string& name, std::vector<Row>& rows, Sees sees) const {
    const size_t size = config_.head_dim;
    std::vector<Row> uvqk(rows.size());  // head by head
    for (size_t i = 0; i < rows.size(); ++i) {
      uvqk[i] = linear(name + "uvqk", norm(name + "input_norm", rows[i]));
      std::ranges::transform(uvqk[i], uvqk[i].begin(), silu);
    }
    const auto part = [&](size_t i, size_t head, size_t which) {
      return &uvqk[i][(4 * head + which) * size];
    };
    for (size_t i = 0; i < rows.size(); ++i) {
      Row mixed(config_.heads * size);
      for (size_t j = 0; j < rows.size(); ++j) {
        for (int head = 0; head < config_.heads && sees(i, j); ++head) {
          const double weight =
              silu(dot(part(i, head, 2), part(j, head, 3), size) / std::sqrt(size));
          for (size_t at = 0; at < size; ++at) {
            mixed[head * size + at] += weight * part(j, head, 1)[at] / config_.divisor;
          }
        }
      }
      mixed = norm(name + "output_norm", mixed);
      for (size_t at = 0; at < mixed.size(); ++at) mixed[at] *= part(i, at / size, 0)[at % size];
      std::ranges::transform(rows[i], linear(name + "projection", mixed), rows[i].begin(),
                             std::plus<>());
    }
  }

 private:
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
    for (size_t at = 0; at < row.size(); ++at) {
      row[at] *=
          weights_.at(name + ".weight").values[at] / std::sqrt(variance + config_.norm_epsilon);
    }
    add(row, name + ".bias");
    return row;
  }

  const model::ModelConfig& config_;
  model::NamedArrays weights_;
  std::map<std::string, embedding::Snapshot> tables_;
};

}  // namespace

std::vector<float> plain_logits(const model::Model& model, const data::Interactions& log,
                                const model::Window& window) {
  const model::ModelConfig& config = model.config();
  const model::Features& features = *config.features;
  const PlainModel plain(model);
  const int64_t end = window.first + window.length;
  const size_t contexts = features.contexts.size();
  const size_t history = contexts + window.length * (features.actions ? 2 : 1);

  std::vector<Row> rows;
  const auto append = [&](Row row, int64_t event) {
    const size_t place = std::min(rows.size(), history);
    plain.add(
        row, "position_embedding.weight",
        std::min<size_t>(features.time_encoding ? history - place : place, config.positions - 1));
    const int64_t age = log.times[end - 1] - log.times[std::min(event, end - 1)];
    plain.add(row, "time_embedding.weight",
              static_cast<size_t>(std::min(std::sqrt(static_cast<double>(age) / 60), 2048.0)));
    rows.push_back(row);
  };
  for (size_t index = 0; index < contexts; ++index) {
    const data::Feature& context = log.contexts[index];
    append(plain.token(features.context_tables[features.contexts[index]].name,
                       context.ids[context.values[window.sample]], "context_mlp"),
           window.first);
  }
  std::vector<size_t> predicting;
  for (int64_t event = window.first; event < end + window.candidates; ++event) {
    if (event >= window.first + window.unscored) predicting.push_back(rows.size());
    append(plain.token("item", log.item_ids[log.items[event]], "item_mlp"), event);
    if (event >= end || !features.actions) continue;
    append(plain.token("action", log.actions->ids[log.actions->values[event]], "item_mlp"), event);
  }

  const size_t group = config.ranking->candidate_group;
  for (int layer = 0; layer < config.layers; ++layer) {
    plain.layer("layers." + std::to_string(layer) + ".", rows, [&](size_t i, size_t j) {
      if (features.contexts_see_history && i < contexts) return j < history;
      return j <= i && (j < history || (j - history) / group == (i - history) / group);
    });
  }
  std::vector<float> logits;
  for (const size_t index : predicting) {
    Row row = rows[index];
    const double length = std::sqrt(dot(row.data(), row.data(), row.size()));
    for (double& x : row) x /= length;
    row = plain.mlp("head", row, config.ranking->activation == model::Activation::kGelu);
    logits.insert(logits.end(), row.begin(), row.end());
  }
  return logits;
}

}  // namespace hastu::test
