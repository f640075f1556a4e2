#pragma once

// The models' and the loader's part of gyre/instantiate.hpp.

#include "gyre/io/load.hpp"
#include "gyre/model/encoder/encoder.hpp"
#include "gyre/model/transformer.hpp"

namespace gyre {

namespace detail {
template ModelLayers<float> read_layers(const Config&, WeightReader<float>&);
template EncoderLayers<float> read_encoder_layers(const Config&, WeightReader<float>&);
}  // namespace detail

template class Encoder<float>;
template class Transformer<float>;
template class Transformer<double>;
template Transformer<float> load<float>(const std::filesystem::path&, const LoadOptions&);
template Transformer<double> load<double>(const std::filesystem::path&, const LoadOptions&);

}  // namespace gyre
