// Encodes a text file and prints ids and times as JSON, for tokenizer.py to hold against `tokenizers`.
#include "gyre/text/tokenizer/tokenizer.hpp"

#include <chrono>
#include <fstream>
#include <iostream>
#include <iterator>

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: " << argv[0] << " TOKENIZER.json TEXT\n";
    return 2;
  }
  std::ifstream file(argv[2], std::ios::binary);
  const std::string text(std::istreambuf_iterator<char>(file), {});

  using Clock = std::chrono::steady_clock;
  const auto start = Clock::now();
  const auto tokenizer = gyre::Tokenizer::load(argv[1]);
  const auto loaded = Clock::now();
  const auto ids = tokenizer.encode(text, {.special_tokens = true});
  const auto encoded = Clock::now();

  std::cout << nlohmann::json{{"load_seconds", std::chrono::duration<double>(loaded - start).count()},
                              {"encode_seconds", std::chrono::duration<double>(encoded - loaded).count()},
                              {"ids", ids},
                              {"plain_ids", tokenizer.encode(text, {.add_bos = false})},
                              {"decoded", tokenizer.decode(ids)}};
}
