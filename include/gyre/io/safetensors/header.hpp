#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "gyre/io/json/node.hpp"
#include "gyre/io/json/parse.hpp"
#include "gyre/io/tensors/stored_tensor.hpp"

namespace gyre::detail {

inline std::optional<Format> safetensors_format(std::string_view type) {
  if (type == "F64") return Format::f64;
  if (type == "F32") return Format::f32;
  if (type == "BF16") return Format::bf16;
  if (type == "F16") return Format::f16;
  return std::nullopt;
}

/// Fills in a tensor from its entry in the header, and returns its size in bytes.
inline Index read_safetensors_entry(const JsonNode& entry, Index data_offset, StoredTensor& tensor) {
  tensor.type = entry["dtype"].text();
  tensor.format = safetensors_format(tensor.type);
  tensor.shape = entry["shape"].integers();
  require_rank_within_limit(std::ssize(tensor.shape));
  tensor.strides = tensor.shape;
  Index count = 1;
  for (std::size_t axis = tensor.shape.size(); axis-- > 0;) {
    tensor.strides[axis] = count;
    count = checked_product(count, tensor.shape[axis]);
  }
  const std::vector<Index> range = entry["data_offsets"].integers();
  require(range.size() == 2, "data_offsets must be two numbers");
  tensor.offset = data_offset + checked_size(range[0]);
  const Index bytes = checked_size(range[1] - range[0]);
  const Index number_bytes = tensor.format ? element_bytes(*tensor.format) : tensor.type == "U8" ? 1 : 0;
  if (number_bytes > 0 && bytes != checked_product(count, number_bytes)) {
    fail("{} numbers of {} do not take {} bytes", tensor.shape, tensor.type, bytes);
  }
  return bytes;
}

/// The file is a length in 8 bytes, a JSON header of that length, and the tensors' data, back to back.
/// `notes`, if given, gets the header's "__metadata__".
inline TensorTable read_safetensors(const std::shared_ptr<ByteSource>& file, Json* notes = nullptr) {
  const std::uint64_t length = FieldReader(file->header(0, 8, "its length")).number(8);
  require(length > 0 && length >> 32U == 0, "it is neither a safetensors file nor a torch.save archive");
  const Json header = parse_json_object(file->header(8, static_cast<Index>(length), "its header"));
  const Index data_offset = 8 + static_cast<Index>(length);

  TensorTable tensors;
  std::vector<std::pair<Index, Index>> ranges;  // offset and size
  for (const auto& [name, entry] : JsonNode(header).object()) {
    if (name == "__metadata__") {
      if (notes != nullptr) *notes = entry;
      continue;
    }
    StoredTensor tensor{.file = file, .name = name};
    const Index bytes = within("tensor " + in_quotes(name), [&] {
      require(entry.is_object(), "its entry must be an object");
      return read_safetensors_entry(JsonNode(entry), data_offset, tensor);
    });
    ranges.emplace_back(tensor.offset, bytes);
    add_tensor(tensors, name, std::move(tensor));
  }

  std::ranges::sort(ranges);
  Index end = data_offset;
  for (const auto& [offset, bytes] : ranges) {
    require(offset == end, "it is damaged: its tensors overlap or leave a gap at byte {}{}", end,
            kFetchAgain);
    end += bytes;
  }
  file->require_range(0, end);
  require(end == file->size(), "it is damaged: {} bytes follow its last tensor{}", file->size() - end,
          kFetchAgain);
  return tensors;
}

}  // namespace gyre::detail
