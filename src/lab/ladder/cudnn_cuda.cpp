#include "lab/ladder/cudnn.h"

#include "core/error.h"
#include "core/open_library.h"

#if defined(HASTU_WITH_CUDNN)

#include <cudnn_frontend.h>
#include <dlfcn.h>

#include <cmath>

void* cudnn_frontend::cudnn_dlhandle = nullptr;

namespace hastu::lab::ladder {
namespace {

namespace cudnn = cudnn_frontend;

void load_library() {
  if (cudnn::cudnn_dlhandle != nullptr) return;
  const std::string name = "libcudnn.so." + std::to_string(CUDNN_MAJOR);
  cudnn::cudnn_dlhandle = open_library({name}, {HASTU_CUDA_LIBRARY_DIR},
                                       name + " was not found; add its folder to LD_LIBRARY_PATH",
                                       RTLD_LAZY | RTLD_GLOBAL);
}

void check(cudnn::error_t status) {
  if (status.is_bad()) throw Error("cuDNN failed: " + status.get_message());
}

std::shared_ptr<cudnnContext> open_handle(const Device& device) {
  cudnnHandle_t handle = nullptr;
  if (cudnn::detail::create_handle(&handle) != CUDNN_STATUS_SUCCESS ||
      cudnn::detail::set_stream(handle, device.stream()) != CUDNN_STATUS_SUCCESS) {
    throw Error("cuDNN could not start: " + cudnn::detail::get_last_error_string_());
  }
  return {handle, cudnn::detail::destroy_handle};
}

}  // namespace

std::function<void()> plan_cudnn(Arena& arena, const Attention& problem) {
  load_library();
  const auto handle = open_handle(arena.device());
  const auto graph = std::make_shared<cudnn::graph::Graph>();
  graph->set_io_data_type(cudnn::DataType_t::BFLOAT16)
      .set_intermediate_data_type(cudnn::DataType_t::FLOAT)
      .set_compute_data_type(cudnn::DataType_t::FLOAT);

  const int64_t row_stride = problem.q.stride(0);
  const std::vector<int64_t> shape{problem.rows() / problem.length, problem.heads(), problem.length,
                                   kHeadDim};
  const std::vector<int64_t> strides{problem.length * row_stride, kHeadDim, row_stride, 1};
  const auto input = [&](int64_t id) {
    return graph->tensor(
        cudnn::graph::Tensor_attributes().set_uid(id).set_dim(shape).set_stride(strides));
  };
  const auto options = cudnn::graph::SDPA_attributes()
                           .set_generate_stats(false)
                           .set_causal_mask(problem.causal)
                           .set_attn_scale(1 / std::sqrt(static_cast<float>(kHeadDim)));
  graph->sdpa(input(1), input(2), input(3), options)[0]
      ->set_output(true)
      .set_uid(4)
      .set_dim(shape)
      .set_stride(strides);
  check(graph->build(handle.get(), {cudnn::HeurMode_t::A}));

  void* workspace = arena.zeros(DType::kU8, {graph->get_workspace_size() + 1}).data();
  return [=] {
    std::unordered_map<int64_t, void*> tensors{{1, problem.q.data()},
                                               {2, problem.k.data()},
                                               {3, problem.v.data()},
                                               {4, problem.out.data()}};
    check(graph->execute(handle.get(), tensors, workspace));
  };
}

}  // namespace hastu::lab::ladder

#else

std::function<void()> hastu::lab::ladder::plan_cudnn(Arena&, const Attention&) {
  throw Error("this build found no cudnn.h; install cuDNN 9 and run `make cuda` again");
}

#endif
