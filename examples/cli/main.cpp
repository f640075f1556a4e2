// The gyre command. Each subcommand is a struct in a header of its own: `declare` binds its arguments to its
// members, and `run` calls the library and prints. Results go to standard output, all else to standard error.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <exception>
#include <iostream>
#include <memory>
#include <new>

#include "bench.hpp"
#include "compare.hpp"
#include "forward.hpp"
#include "gradients.hpp"
#include "inspect.hpp"
#include "quantize.hpp"
#include "routing.hpp"
#include "score.hpp"
#include "swiglu.hpp"
#include "train.hpp"
#include "verify.hpp"

#ifdef GYRE_HAS_TEXT
#include "chat.hpp"
#include "classify.hpp"
#include "embed.hpp"
#include "generate.hpp"
#include "render.hpp"
#include "tokenize.hpp"
#endif

namespace {

enum ExitCode { success = 0, failure = 1, bad_usage = 2 };

template <class Command>
void add(CLI::App& app, const char* name, const char* summary) {
  const auto command = std::make_shared<Command>();
  command->declare(*app.add_subcommand(name, summary)->callback([command] { command->run(); }));
}

void add_commands(CLI::App& app) {
  using namespace gyre::cli;
#ifdef GYRE_HAS_TEXT
  add<GenerateCommand>(app, "generate", "Continue a prompt");
  add<ChatCommand>(app, "chat", "Talk with an instruction-tuned model");
  add<EmbedCommand>(app, "embed", "Turn each line of a file into a vector");
  add<ClassifyCommand>(app, "classify", "Give each line of a file a label, or a score against a query");
  add<TokenizeCommand>(app, "tokenize", "Print a text's token ids");
  add<RenderCommand>(app, "render", "Print the prompt that a chat template makes of a conversation");
#endif
  add<TrainCommand>(app, "train", "Train a model or a LoRA adapter");
  add<QuantizeCommand>(app, "quantize", "Round a model's weights with calibration, and save them");
  add<InspectCommand>(app, "inspect", "Show a model's architecture, parameters and memory");
  add<ScoreCommand>(app, "score", "Measure perplexity and bits per byte, and what rounding costs");
  add<RoutingCommand>(app, "routing", "Show the load on each expert");
  add<CompareCommand>(app, "compare", "Set the six feed-forward kinds, or several models, side by side");
  add<BenchCommand>(app, "bench", "Measure tokens per second");
  add<VerifyCommand>(app, "verify", "Check a checkpoint against logits from PyTorch");
  add<ForwardCommand>(app, "forward", "Print the logits, loss and routing for a JSON request");
  add<GradientsCommand>(app, "gradients", "Save the gradients of the loss for a JSON request");
  add<SwigluCommand>(app, "swiglu", "Run the budget-matched SwiGLU block on a JSON case");
}

ExitCode run(int argc, char** argv) {
  CLI::App app("Runs and trains small transformers.", "gyre");
  try {
    app.set_version_flag("--version", "gyre " GYRE_VERSION);
    app.require_subcommand(0, 1);
    add_commands(app);
    app.parse(argc, argv);
    gyre::require(std::ferror(stdin) == 0, "cannot read standard input");
    if (!app.get_subcommands().empty()) return success;
    std::cerr << app.help();
    return bad_usage;
  } catch (const CLI::ParseError& error) {  // --help and --version too
    return app.exit(error) == 0 ? success : bad_usage;
  } catch (const std::bad_alloc&) {
    std::cerr << "gyre: out of memory\n";
  } catch (const std::exception& error) {
    if (std::ferror(stdout) == 0) std::cerr << "gyre: " << error.what() << '\n';  // else main says it
  }
  return failure;
}

}  // namespace

int main(int argc, char** argv) {
  const ExitCode code = run(argc, argv);
  // std::cout writes through stdout, so this covers both.
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return code;
  std::cerr << "gyre: cannot write to standard output\n";
  return failure;
}
