#include "infer/score/label_head.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/host_memory.h"
#include "core/log_sigmoid.h"
#include "ops/norm/l2_norm.h"

namespace hastu::infer {
namespace {

int outputs_of(const model::Model& model) {
  if (!model.config().ranking) throw InputError("a retrieval model has no head for labels");
  return model.config().ranking->widths.back();
}

}  // namespace

LabelHead::LabelHead(Arena& arena, const model::Model& model, int most_predictions)
    : device_(arena.device()),
      outputs_(outputs_of(model)),
      mlp_(arena, model.gemm(), model.parameters(), model.head(), most_predictions,
           model::Use::kInference),
      logits_(arena.zeros(DType::kF32, {most_predictions, model::padded(outputs_)})),
      host_logits_(allocate_host(device_, logits_.bytes())) {}

void LabelHead::score(const Tensor& rows, const int32_t* predicting_rows, int computed, int count,
                      std::vector<float>& logits) const {
  ops::l2_normalize(device_, rows, mlp_.input(computed), predicting_rows);
  mlp_.forward(logits_.rows(computed));
  device_.copy(host_logits_.get(), logits_.data(), logits_.rows(count).bytes());
  device_.synchronize();
  const size_t before = logits.size();
  logits.resize(before + size_t{1} * count * outputs_);
  const auto* row = static_cast<const float*>(host_logits_.get());
  for (size_t first = before; first < logits.size(); first += outputs_, row += logits_.size(1)) {
    std::copy_n(row, outputs_, &logits[first]);
  }
}

std::vector<double> normalised(const model::RankingHead& head, std::vector<double> logits) {
  if (!head.multi_class()) return logits;
  const size_t columns = head.widths.back();
#pragma omp parallel for if (logits.size() > 1 << 16)
  for (size_t first = 0; first < logits.size(); first += columns) {
    const std::span<double> row(&logits[first], columns);
    const double largest = std::ranges::max(row);
    double sum = 0;
    for (const double logit : row) sum += std::exp(logit - largest);
    const double log_sum = std::log(sum);
    for (double& logit : row) logit = logit - largest - log_sum;
  }
  return logits;
}

std::vector<float> probabilities_of(const model::RankingHead& head, std::span<const float> logits) {
  std::vector<float> probabilities(logits.size());
  std::ranges::transform(
      normalised(head, {logits.begin(), logits.end()}), probabilities.begin(), [&](double score) {
        return static_cast<float>(std::exp(head.multi_class() ? score : log_sigmoid(score)));
      });
  return probabilities;
}

std::vector<std::string> task_names(const model::RankingHead& head,
                                    const std::vector<std::string>& labels) {
  std::vector<std::string> names(head.tasks);
  const bool bits_of_one = labels.size() == 1 && head.tasks > 1;
  for (size_t task = 0; task < names.size(); ++task) {
    names[task] = !bits_of_one && task < labels.size()
                      ? labels[task]
                      : fmt::format("{} bit {}", bits_of_one ? labels[0] : "label", task);
  }
  return names;
}

std::vector<std::string> output_names(const model::RankingHead& head,
                                      const std::vector<std::string>& labels) {
  if (!head.multi_class()) return task_names(head, labels);
  std::vector<std::string> names(head.widths.back());
  for (size_t label = 0; label < names.size(); ++label)
    names[label] = fmt::format("class {}", label);
  return names;
}

}  // namespace hastu::infer
