#include "train/step/objective.h"

#include "ops/loss/full_softmax.h"
#include "ops/loss/label_loss.h"
#include "ops/loss/sampled_softmax.h"
#include "ops/norm/l2_norm.h"
#include "train/step/sharded_softmax.h"

namespace hastu::train {
namespace {

// Each prediction's unit vector against the unit vectors of items.
class ItemObjective {
 public:
  ItemObjective(Arena& arena, const model::Model& model, const model::Encoder& encoder,
                const model::StepConfig& config)
      : model_(model), encoder_(encoder), from_batch_(!config.reads_catalogue()) {
    const ops::LossLimits limits{.rows = encoder.limits().predictions,
                                 .items = encoder.items().most,
                                 .width = model::padded(model.config().width)};
    if (config.loss == model::Loss::kSampledSoftmax && !mixes_negatives(config)) {
      softmax_ = ops::SampledSoftmax(arena, model.gemm(), limits, config.negatives);
    } else if (config.loss == model::Loss::kFullSoftmax && model.item_shard().count > 1) {
      softmax_ = ShardedSoftmax(arena, model, limits);
    } else {
      softmax_ = ops::FullSoftmax(arena, model.gemm(model::Use::kTraining), limits);
    }
    const DType type = model.device().activation_type();
    users_ = arena.zeros(type, {limits.rows, limits.width});
    user_gradient_ = arena.zeros(type, users_.shape());
    catalogue_ = arena.zeros(type, encoder.items().rows.master.shape());
  }

  void operator()(model::BatchShape shape, const Predictions& predictions) const {
    const Device& device = model_.device();
    const ops::Batch& batch = encoder_.batch();
    const model::Encoder::Items listed = encoder_.items();
    const model::Parameter& items = listed.rows;
    const ops::LossProblem problem{.users = users_.rows(shape.predictions),
                                   .catalogue = catalogue_.rows(items.master.size(0)),
                                   .targets = listed.targets,
                                   .mean = predictions.mean,
                                   .keys = batch.prediction_keys,
                                   .temperature = model_.config().temperature,
                                   .losses = predictions.losses,
                                   .user_gradient = user_gradient_.rows(shape.predictions),
                                   .catalogue_gradient = items.gradient,
                                   .drawn_from = from_batch_ ? listed.count : nullptr,
                                   .sample = listed.sample,
                                   .weights = batch.weights};
    ops::l2_normalize(device, predictions.outputs, problem.users, batch.predicting_rows);
    ops::l2_normalize(device, items.master, problem.catalogue);
    softmax_(problem);

    // The items' gradient began the step as zero, so it now holds that of the unit vectors alone.
    // It has to pass through their norm before the embedding adds its part.
    ops::l2_normalize_backward(device, items.master, items.gradient, items.gradient);
    ops::l2_normalize_backward(device, predictions.outputs, problem.user_gradient,
                               predictions.output_gradient, batch.prediction_of);
  }

 private:
  const model::Model& model_;
  const model::Encoder& encoder_;
  bool from_batch_;
  std::function<void(const ops::LossProblem&)> softmax_;
  Tensor users_, user_gradient_, catalogue_;
};

// Each prediction's unit vector through the head, against its label.
class LabelObjective {
 public:
  LabelObjective(Arena& arena, const model::Model& model, const model::Encoder& encoder)
      : model_(model),
        batch_(encoder.batch()),
        head_(arena, model.gemm(), model.parameters(), model.head(), encoder.limits().predictions,
              model::Use::kTraining),
        logits_(arena.zeros(DType::kF32, {encoder.limits().predictions,
                                          model::padded(model.head().widths.back())})),
        input_gradient_(
            arena.zeros(model.activation_type(), head_.input(logits_.size(0)).shape())) {}

  void operator()(model::BatchShape shape, const Predictions& predictions) const {
    const Device& device = model_.device();
    const model::RankingHead& config = *model_.config().ranking;
    const Tensor logits = logits_.rows(shape.predictions);
    const Tensor input_gradient = input_gradient_.rows(shape.predictions);
    ops::l2_normalize(device, predictions.outputs, head_.input(shape.predictions),
                      batch_.predicting_rows);
    head_.forward(logits);
    ops::label_loss(device,
                    {.logits = logits.data<float>(),
                     .stride = static_cast<int>(logits.size(1)),
                     .outputs = config.widths.back(),
                     .multi_class = config.multi_class(),
                     .labels = batch_.targets,
                     .mean = predictions.mean,
                     .losses = predictions.losses.data<float>()},
                    shape.predictions);
    head_.backward(logits, input_gradient);
    ops::l2_normalize_backward(device, predictions.outputs, input_gradient,
                               predictions.output_gradient, batch_.prediction_of);
  }

 private:
  const model::Model& model_;
  const ops::Batch& batch_;
  model::Mlp head_;
  Tensor logits_, input_gradient_;
};

}  // namespace

Objective make_objective(Arena& arena, const model::Model& model, const model::Encoder& encoder,
                         const model::StepConfig& config) {
  if (model.config().ranking) return LabelObjective(arena, model, encoder);
  return ItemObjective(arena, model, encoder, config);
}

}  // namespace hastu::train
