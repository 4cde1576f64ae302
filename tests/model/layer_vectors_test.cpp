// The layer against values that NVIDIA's and Meta's own reference code computed.

#include <functional>

#include "core/safetensors.h"
#include "model/layer_rig.h"
#include "support/fixtures.h"

namespace hastu::test {
namespace {

// A tensor of the file, which parameter it is, and where the file keeps each of our elements.
struct Mapping {
  std::string theirs, ours;
  std::function<int64_t(int64_t)> their_index = std::identity();
};

class LayerVectors : public OnDevice {
 protected:
  void SetUp() override {
    OnDevice::SetUp();
    if (!IsSkipped() && !test_data("vectors")) GTEST_SKIP() << "HASTU_TEST_DATA is not set";
  }

  void open(const std::string& name) {
    file_.emplace(*test_data("vectors/" + name + ".safetensors"));
  }
  float real(const std::string& key) const { return std::stof(file_->metadata(key)); }
  int whole(const std::string& key) const { return std::stoi(file_->metadata(key)); }
  std::vector<float> floats(const std::string& name) const {
    return read_floats(file_->tensor(name));
  }
  template <class T = int32_t>
  std::vector<T> integers(const std::string& name) const {
    const Tensor& tensor = file_->tensor(name);
    return {tensor.data<T>(), tensor.data<T>() + tensor.elements()};
  }

  // Their columns are [part, head, dimension], and ours are [head, part, dimension].
  static std::function<int64_t(int64_t)> uvqk_order(const model::LayerConfig& config) {
    return [heads = config.heads, dim = config.head_dim](int64_t index) {
      const int64_t run = index / dim % (4 * heads);
      return index + (run % 4 * heads + run / 4 - run) * dim;
    };
  }

  void run_and_check(const model::LayerConfig& config, HostLayerBatch batch,
                     const std::vector<Mapping>& mappings) const {
    const auto in_our_order = [&](const std::string& name, const Mapping& mapping) {
      const std::vector<float> theirs = floats(name);
      std::vector<float> ours(theirs.size());
      for (int64_t at = 0; at < std::ssize(ours); ++at) ours[at] = theirs[mapping.their_index(at)];
      return ours;
    };
    batch.input = floats("input");
    batch.dout = floats("dout");
    const int rows = batch.offsets.back() + 3;
    LayerRig rig(device(), config, batch, {rows, whole("batch_size"), whole("max_seqlen")});
    NamedArrays weights =
        collected(rig.parameters().export_arrays(device(), rig.parameters().flat().master));
    ASSERT_EQ(weights.size(), mappings.size());
    for (const Mapping& mapping : mappings) {
      weights.at("layers.0." + mapping.ours).values = in_our_order(mapping.theirs, mapping);
    }
    rig.set_weights(weights);
    const NamedArrays results = rig.run(rows);

    const auto check = [&](const std::string& ours, const std::string& theirs,
                           const Mapping& mapping) {
      const std::vector<float> expected = in_our_order(theirs, mapping);
      const double limit = device().is_cuda()
                               ? (theirs == "out" ? 2 : 5) * real("ref_err_bf16." + theirs)
                               : 1e-5 * max_abs(expected);
      EXPECT_LE(max_difference(results.at(ours).values, expected), limit) << theirs;
    };
    check("out", "out", {});
    check("input", "d_input", {});
    for (const Mapping& mapping : mappings) {
      check("layers.0." + mapping.ours, "d_" + mapping.theirs, mapping);
    }
  }

 private:
  std::optional<SafetensorsFile> file_;
};
INSTANTIATE_TEST_SUITE_P(, LayerVectors, kEachKernel, path_name);

TEST_P(LayerVectors, NvidiasFusedLayer) {
  open("layer_fused_d32");
  const model::LayerConfig config{.width = whole("hidden_size"),
                                  .heads = whole("num_heads"),
                                  .head_dim = whole("attention_dim_per_head"),
                                  .learned_norms = true,
                                  .uvqk_bias = true,
                                  .projection_bias = false,
                                  .residual = whole("residual") != 0,
                                  .norm_epsilon = real("ln_eps"),
                                  .mask = {.target_group_size = whole("target_group_size")},
                                  .alpha = real("alpha"),
                                  .divisor = real("scaling_seqlen")};
  run_and_check(config,
                {.offsets = integers("seqlen_offsets"),
                 .contexts = integers("num_contextuals"),
                 .targets = integers("num_targets")},
                {{"input_norm_weight", "input_norm.weight"},
                 {"input_norm_bias", "input_norm.bias"},
                 {"linear_uvqk_weight", "uvqk.weight", uvqk_order(config)},
                 {"linear_uvqk_bias", "uvqk.bias", uvqk_order(config)},
                 {"output_norm_weight", "output_norm.weight"},
                 {"output_norm_bias", "output_norm.bias"},
                 {"linear_proj_weight", "projection.weight"}});
}

TEST_P(LayerVectors, MetasResearchBlock) {
  open("meta_block_d50");
  const int length = whole("max_seqlen");
  const model::LayerConfig config{.width = whole("hidden_size"),
                                  .heads = whole("num_heads"),
                                  .head_dim = whole("attention_dim"),
                                  .norm_epsilon = real("ln_eps"),
                                  .divisor = real("max_seqlen"),
                                  .position_entries = 2 * length - 1,
                                  .time_buckets = whole("num_time_buckets") + 1};

  // A query carries the time of the next event.
  HostLayerBatch batch{.offsets = integers("seqlen_offsets")};
  const std::vector<int64_t> times = integers<int64_t>("timestamps");
  for (int sequence = 0; sequence < whole("batch_size"); ++sequence) {
    const int64_t* own = &times[sequence * length];
    for (int at = 0; at < batch.offsets[sequence + 1] - batch.offsets[sequence]; ++at) {
      batch.key_times.push_back(static_cast<int32_t>(own[at] - own[0]));
      batch.query_times.push_back(static_cast<int32_t>(own[std::min(at + 1, length - 1)] - own[0]));
    }
  }
  const auto transposed = [&](int64_t index) {
    return index % config.width * config.heads * config.head_dim + index / config.width;
  };
  run_and_check(config, batch,
                {{"uvqk", "uvqk.weight", uvqk_order(config)},
                 {"o_weight", "projection.weight", transposed},
                 {"o_bias", "projection.bias"},
                 {"pos_w", "position_bias"},
                 {"ts_w", "time_bias"}});
}

}  // namespace
}  // namespace hastu::test
