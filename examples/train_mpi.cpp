// Trains one model on several machines. Each rank takes its part of every batch, and all sum their gradients.
// Usage: mpirun -n 2 train_mpi TEXT_FILE
#include <mpi.h>

#include <array>
#include <gyre/train.hpp>
#include <print>
#include <ranges>

namespace {

void train(const char* text_file, int rank, int ranks) {
  constexpr gyre::Index kSteps = 50;
  const gyre::Batches batches(gyre::read_bytes(text_file, /*context=*/64), /*batch=*/8, /*seed=*/1);
  gyre::Trainable model(
      gyre::make_config({.vocab_size = 256, .d_model = 64, .layers = 2, .heads = 2, .hidden = 256}));
  gyre::AdamW optimizer(model, kSteps);
  auto gradients = model.gradients();

  for (gyre::Index step = 1; step <= kSteps; ++step) {
    const std::vector own(std::from_range,
                          batches.batch(step) | std::views::drop(rank) | std::views::stride(ranks));
    const gyre::Loss loss = model.compute_gradients(own);
    // A rank counts by its targets, so that the sum is the gradient of the whole batch.
    const auto targets = static_cast<double>(loss.targets);
    std::array sums{targets, targets * loss.total()};
    MPI_Allreduce(MPI_IN_PLACE, sums.data(), 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    gradients *= static_cast<float>(targets / sums[0]);
    MPI_Allreduce(MPI_IN_PLACE, gradients.data(), static_cast<int>(gradients.size()), MPI_FLOAT, MPI_SUM,
                  MPI_COMM_WORLD);
    optimizer.step();
    if (rank == 0 && step % 10 == 0) std::println("step {}: loss {:.5f}", step, sums[1] / sums[0]);
  }
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  try {
    gyre::require(argc == 2, "usage: mpirun -n RANKS train_mpi TEXT_FILE");
    train(argv[1], rank, ranks);
  } catch (const gyre::Error& error) {
    std::println(stderr, "{}", error.what());
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
}
