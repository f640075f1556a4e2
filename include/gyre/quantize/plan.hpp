#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "gyre/io/quantized/writer.hpp"
#include "gyre/model/parameters.hpp"

namespace gyre::detail {

struct PlannedMatrix {
  Index outputs;
  Index inputs;
  Packing packing;
};

/// The matrices that are to be rounded, by their parameters' names.
using RoundingPlan = std::map<std::string, PlannedMatrix>;

/// How `load` would round them.
inline RoundingPlan plain_plan(const Config& config, const TensorSource& source, Weights weights) {
  RoundingPlan plan;
  WeightReader<float> reader(
      [&](const std::string& name, const std::vector<Index>& shape) {
        TensorReader tensor = source(name, shape);
        tensor.pack = [&plan, name, shape](const Packing& asked, Arena& /*arena*/) {
          if (asked.weights != Weights::stored) plan.insert({name, {shape.front(), shape.back(), asked}});
          return Packed();
        };
        return tensor;
      },
      {.weights = weights});
  ask_for_all(config, reader);
  return plan;
}

inline Packed pack_matrix(const TensorSource& source, const std::string& name, const PlannedMatrix& matrix,
                          Workspace& workspace) {
  Arena own;
  return pack_tensor<float>(source(name, {matrix.outputs, matrix.inputs}), matrix.outputs, matrix.inputs,
                            matrix.packing, own, workspace);
}

inline PackedMatrices round_plainly(const TensorSource& source, const RoundingPlan& plan, ThreadPool* pool) {
  Workspace workspace(pool);
  PackedMatrices rounded;
  for (const auto& [name, matrix] : plan) rounded[name] = pack_matrix(source, name, matrix, workspace);
  return rounded;
}

/// A source that gives these matrices, and all else from `others`.
inline TensorSource with_matrices(TensorSource others, PackedMatrices matrices) {
  return [others = std::move(others), own = Shared(std::move(matrices))](const std::string& name,
                                                                         const std::vector<Index>& shape) {
    const auto found = own->find(name);
    if (found == own->end()) return others(name, shape);
    const WeightView& view = found->second.view();
    require(shape == std::vector{view.outputs, view.inputs}, "{} is {} x {}, not {}", name, view.outputs,
            view.inputs, shape);
    return TensorReader{
        .format = view.format,
        .read = {},
        .pack = [packed = found->second](const Packing& /*asked*/, Arena& /*arena*/) { return packed; }};
  };
}

/// The parameters that the plan leaves as they are.
inline PlainTensors read_unplanned(const Config& config, const TensorSource& source,
                                   const RoundingPlan& plan) {
  PlainTensors tensors;
  for_each_parameter(config, [&](const Parameter& parameter) {
    if (plan.contains(parameter.name)) return;
    const TensorReader tensor = source(parameter.name, parameter.shape);
    std::vector<std::byte> numbers(to_size(parameter.size() * element_bytes(tensor.format)));
    read_as_stored(tensor, 0, parameter.rows(), parameter.cols(), numbers.data());
    tensors.insert({parameter.name, {tensor.format, parameter.shape, std::move(numbers)}});
  });
  return tensors;
}

}  // namespace gyre::detail
