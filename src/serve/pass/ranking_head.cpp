#include <algorithm>
#include <numeric>

#include "ops/norm/l2_norm.h"
#include "serve/pass/head.h"

namespace hastu::serve {
namespace {

class RankingHead : public Head {
 public:
  RankingHead(Arena& arena, const model::Model& model, const Buckets& buckets)
      : device_(arena.device()),
        buckets_(buckets),
        outputs_(model.head().widths.back()),
        mlp_(arena, model.gemm(), model.parameters(), model.head(), buckets.largest().rows,
             model::Use::kInference),
        logits_(arena.zeros(DType::kF32, {buckets.largest().rows, model::padded(outputs_)})),
        host_logits_(allocate_host(device_, logits_.bytes())) {}

  size_t staging_bytes() const override {
    return logits_.size(0) * sizeof(int32_t) + Staging::kAlignment;
  }

  // The count is rounded up, so that the products keep to a few shapes.
  void stage(Staging& staging, std::span<const Admitted> pass) override {
    int candidates = 0;
    for (const Admitted& sequence : pass) candidates += sequence.targets;
    sources_ = staging.take<int32_t>(buckets_.round_rows(candidates));
    auto next = sources_.host.begin();
    int end_row = 0;
    for (const Admitted& sequence : pass) {
      end_row += sequence.rows();
      std::iota(next, next + sequence.targets, end_row - sequence.targets);
      next += sequence.targets;
    }
    std::fill(next, sources_.host.end(), ops::kNoItem);
  }

  void score(const Tensor& rows, std::span<const Admitted> pass,
             std::vector<Scores>& results) override {
    const Tensor logits = logits_.rows(std::ssize(sources_.host));
    ops::l2_normalize(device_, rows, mlp_.input(logits.size(0)), sources_.device);
    mlp_.forward(logits);
    device_.copy(host_logits_.get(), logits.data(), logits.bytes());
    device_.synchronize();

    const auto* row = static_cast<const float*>(host_logits_.get());
    for (const Admitted& sequence : pass) {
      std::vector<float>& values = results.emplace_back().values;
      values.resize(size_t{1} * sequence.targets * outputs_);
      for (auto to = values.begin(); to != values.end(); row += logits.size(1)) {
        to = std::copy_n(row, outputs_, to);
      }
    }
  }

 private:
  Device device_;
  const Buckets& buckets_;
  int outputs_;
  model::Mlp mlp_;
  Tensor logits_;
  std::shared_ptr<void> host_logits_;
  Staged<int32_t> sources_;
};

}  // namespace

std::unique_ptr<Head> ranking_head(Arena& arena, const model::Model& model,
                                   const Buckets& buckets) {
  return std::make_unique<RankingHead>(arena, model, buckets);
}

}  // namespace hastu::serve
