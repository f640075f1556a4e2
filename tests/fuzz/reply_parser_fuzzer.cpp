// A reply must parse the same in two parts as whole. The first byte says where to cut it.
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>

#include "gyre/text/chat/reply_parser.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using gyre::detail::Json;
  if (size == 0) return 0;
  static const auto tools = std::make_shared<const Json>(
      Json::parse(R"([{"name": "f", "parameters": {"properties": {"n": {"type": ["integer", "array"]}}}}])"));
  const std::string reply(data + 1, data + size);
  const gyre::detail::ReplyParser fresh(gyre::detail::Reasoning::optional, tools);
  gyre::ReplyPiece whole;
  gyre::detail::ReplyParser(fresh).read(reply, true, whole);
  gyre::ReplyPiece parts;
  gyre::detail::ReplyParser parser = fresh;
  parser.read(reply.substr(0, data[0]), false, parts);
  parser.read(reply, true, parts);
  if (parts != whole) std::abort();
  return 0;
}
