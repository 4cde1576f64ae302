#include "model/scorer.h"

#include "core/error.h"
#include "model/shares.h"
#include "ops/norm/l2_norm.h"

namespace hastu::model {
namespace {

const Model& with_head(const Model& model) {
  if (!model.config().ranking) throw InputError("a retrieval model cannot score candidates");
  return model;
}

}  // namespace

Scorer::Scorer(const Model& model)
    : model_(with_head(model)),
      arena_(model.device()),
      reader_(arena_, model),
      head_(arena_, model.gemm(), model.parameters(), model.head(), reader_.limits().predictions,
            Use::kInference),
      logits_(arena_.zeros(DType::kF32,
                           {reader_.limits().predictions, padded(model.head().widths.back())})) {}

std::vector<float> Scorer::logits(const Events& events, std::span<const Window> windows) {
  const Device& device = model_.device();
  const int outputs = model_.config().ranking->widths.back();
  std::vector<float> all;
  reader_.read(events, own_run(model_, windows), [&](const WindowReader::Encoded& encoded) {
    const Tensor logits = logits_.rows(encoded.predictions);
    ops::l2_normalize(device, encoded.outputs, head_.input(encoded.predictions),
                      encoded.batch.predicting_rows);
    head_.forward(logits);
    const std::vector<float> padded_rows = download<float>(device, logits);
    for (auto row = padded_rows.begin(); row != padded_rows.end(); row += logits.size(1)) {
      all.insert(all.end(), row, row + outputs);
    }
  });
  return joined_runs(model_, std::move(all));
}

}  // namespace hastu::model
