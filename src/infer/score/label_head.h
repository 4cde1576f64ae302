// A ranking model's score, for evaluation and for answers alike: its MLP on a prediction's unit
// vector. Logits and probabilities are [predictions, the head's last width]: a column a task, or a
// column a class.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "model/model.h"

namespace hastu::infer {

class LabelHead {
 public:
  // `model` must outlive it.
  LabelHead(Arena& arena, const model::Model& model, int most_predictions);

  // Appends the logits of the first `count` of the encoder's predictions, and waits for the device.
  // It computes `computed` of them, which may be more, so that the GEMMs keep to a few shapes.
  void score(const Tensor& rows, const int32_t* predicting_rows, int computed, int count,
             std::vector<float>& logits) const;

  int outputs() const { return outputs_; }

 private:
  Device device_;
  int outputs_;
  model::Mlp mlp_;
  Tensor logits_;
  std::shared_ptr<void> host_logits_;
};

// Turns the logits of classes into the logarithms of their softmax, and leaves those of tasks. The
// result orders predictions as their probabilities do, without the ties of rounding to 0 or 1.
std::vector<double> normalised(const model::RankingHead& head, std::vector<double> logits);

// Each task's sigmoid, or the softmax over the classes.
std::vector<float> probabilities_of(const model::RankingHead& head, std::span<const float> logits);

// `labels` are a log's columns of them. There is a name for each task, also where the tasks are the
// bits of a single column.
std::vector<std::string> task_names(const model::RankingHead& head,
                                    const std::vector<std::string>& labels);
// Those, or one for each class.
std::vector<std::string> output_names(const model::RankingHead& head,
                                      const std::vector<std::string>& labels);

}  // namespace hastu::infer
