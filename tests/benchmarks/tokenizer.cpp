// Encodes a text file and prints ids and times as JSON, for tokenizer.py to hold against `tokenizers`.
#include "gyre/text/tokenizer/tokenizer.hpp"

#include <ctime>
#include <fstream>
#include <iostream>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: " << argv[0] << " TOKENIZER TEXT\n";
    return 2;
  }
  std::ifstream file(argv[2], std::ios::binary);
  const std::string text(std::istreambuf_iterator<char>(file), {});
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) {
    if (!line.empty()) lines.push_back(line);
  }

  nlohmann::json result;
  const auto timed = [&](const char* key, const auto& work) {
    const std::clock_t start = std::clock();  // CPU time
    auto value = work();
    result[key] = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    return value;
  };
  const auto tokenizer = timed("load_seconds", [&] { return gyre::Tokenizer::load(argv[1]); });
  const auto ids = timed("encode_seconds", [&] { return tokenizer.encode(text, {.special_tokens = true}); });
  result["line_tokens"] = timed("line_seconds", [&] {
    std::size_t count = 0;
    for (const std::string& line : lines)
      count += tokenizer.encode_framed(line, {.special_tokens = true}).ids.size();
    return count;
  });

  result["ids"] = ids;
  result["plain_ids"] = tokenizer.encode(text, {.add_bos = false});
  result["decoded"] = tokenizer.decode(ids);
  result["pairs"] = nlohmann::json::array();
  for (std::size_t i = 0; i + 1 < lines.size(); i += 2) {
    const auto pair =
        tokenizer.encode_pair(lines[i], lines[i + 1], {.max_tokens = 48, .special_tokens = true});
    result["pairs"].push_back({pair.ids, pair.type_ids});
  }
  std::cout << result;
}
