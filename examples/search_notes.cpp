// Searches a folder of notes by meaning: an embedder finds likely notes, and a reranker orders them.
//   search_notes all-MiniLM-L6-v2 ms-marco-MiniLM-L6-v2 notes "what did I plant last spring?"
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <gyre/text/embed.hpp>
#include <iostream>
#include <print>
#include <ranges>

int main(int argc, char** argv) try {
  gyre::require(argc == 5, "usage: search_notes EMBEDDER RERANKER FOLDER QUESTION");
  const std::string_view question = argv[4];
  std::vector<std::string> names;
  std::vector<std::string> notes;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(argv[3])) {
    const auto kind = entry.path().extension();
    if (!entry.is_regular_file() || (kind != ".md" && kind != ".txt")) continue;
    std::ifstream file(entry.path());
    names.push_back(entry.path().string());
    notes.emplace_back(std::istreambuf_iterator(file), std::istreambuf_iterator<char>());
  }

  gyre::ThreadPool pool;
  const gyre::Embedder embedder(argv[1], {.weights = gyre::Weights::q8, .pool = &pool});
  const auto [vectors, truncated] = embedder.embed(notes, {.pool = &pool});
  for (const gyre::Index note : truncated)
    std::println(stderr, "only the start of {} counts", names[gyre::to_size(note)]);
  const Eigen::VectorXf cosines =
      vectors.rowwise().normalized() * embedder.embed({question}).vectors.normalized().transpose();

  auto likely = std::views::iota(0UZ, notes.size()) | std::ranges::to<std::vector>();
  std::ranges::sort(likely, std::greater(), [&](std::size_t note) { return cosines.data()[note]; });
  likely.resize((std::min)(likely.size(), 10UZ));

  const gyre::Classifier reranker(argv[2], {.weights = gyre::Weights::q8, .pool = &pool});
  const auto texts = likely | std::views::transform([&](std::size_t note) { return notes[note]; });
  for (const gyre::Ranked& hit : reranker.rerank(question, texts, {.pool = &pool}) | std::views::take(3))
    std::println("{:6.2f}  {}", hit.score, names[likely[gyre::to_size(hit.index)]]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
