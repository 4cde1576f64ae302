// Finds the gradients of dense weights and of tables' rows alike, by steps of SGD at rate 1.
#pragma once

#include <span>

#include "model/retrieval_rig.h"

namespace hastu::test {

class Probe {
 public:
  // It sets the optimiser and the learning rate of `steps`.
  Probe(const Device& device, const model::ModelConfig& config, const data::Interactions& log,
        const model::StepConfig& steps);

  double loss_at(const NamedArrays& at, std::span<const model::Window> windows);
  NamedArrays gradients() const;  // after loss_at(weights)

  Training training;
  NamedArrays weights;  // lively ones
};

// Compares each gradient on the CPU with finite differences, on a short log.
void expect_true_gradients(model::ModelConfig config, model::StepConfig steps);

// In batches of four, its windows are full, then in smaller buckets, then an earlier graph's on new
// data, then few.
data::Interactions log_of_many_shapes(int32_t items);

// Compares a GPU's loss and gradients with the CPU's, for each batch of such a log.
void expect_the_cpus_gradients(const Device& device, const model::ModelConfig& config,
                               model::StepConfig steps);

}  // namespace hastu::test
