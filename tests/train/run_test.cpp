#include <sstream>

#include "train/training.hpp"

#ifdef __linux__
#include <sys/resource.h>

#include <csignal>
#endif

namespace gyre::test {
namespace {

const Path kStoredRuns = GYRE_FIXTURES "/runs";

/// What fixtures/runs/README.md starts its run with, but for its folder.
struct TinyRun {
  Path start = kStoredRuns / "start";
  TrainableOptions model = {};
  Dataset data = read_token_ids(kStoredRuns / "ids.bin", 11, 8);
  TrainOptions options{
      .steps = 6, .batch = 3, .optimizer = {.learning_rate = 0.05, .warmup = 2}, .save_every = 2};

  /// Returns the final weights.
  [[nodiscard]] Eigen::VectorXf into(const Path& out, ExistingRun existing = ExistingRun::refuse,
                                     Index stop_after = 0) const {
    Trainable trained(start, model);
    TrainOptions run = options;
    run.out = out;
    run.existing = existing;
    if (stop_after > 0) run.progress = [=](const StepRecord& record) { return record.step < stop_after; };
    const TrainResult result = train(trained, data, run);
    CHECK(result.steps == (stop_after > 0 ? stop_after : run.steps));
    CHECK((out.empty() || std::ssize(result.training.points) == result.steps));
    return trained.weights();
  }
};

std::string files_in(const Path& folder) {
  return {std::from_range, detail::folder_entries(folder) | std::views::join_with(' ')};
}

/// The log without its column of speeds.
std::string losses_in(const Path& folder) {
  std::string kept;
  std::istringstream log(read_file(folder / "log.csv"));
  for (std::string line; std::getline(log, line);) kept += line.substr(0, line.rfind(',')) + '\n';
  return kept;
}

TEST_CASE("A run that was stopped and resumed has the bits of an unbroken one") {
  TinyRun run;
  if (const std::string family = GENERATE("", "gpt2", "mixtral_fused", "gpt_neox"); !family.empty()) {
    run.start = kFamilyFolders / family;
    if (family == "gpt_neox") run.model.lora = {.rank = 2};
  }
  if (run.start == TinyRun().start)
    run.data = read_token_ids(kStoredRuns / "ids.bin", 11, 1);  // experts idle
  const ModelFolder unbroken;
  const ModelFolder resumed;
  const Eigen::VectorXf weights = run.into(unbroken.path());
  CHECK(!same_numbers(run.into(resumed.path(), ExistingRun::resume, /*stop_after=*/3), weights));
  CHECK(same_numbers(run.into(resumed.path(), ExistingRun::resume), weights));
  CHECK(same_numbers(run.into(resumed.path(), ExistingRun::resume), weights));  // nothing is left to do
  CHECK(losses_in(resumed.path()) == losses_in(unbroken.path()));
  REQUIRE(files_in(resumed.path()) == files_in(unbroken.path()));
  for (const std::string& name : detail::folder_entries(unbroken.path())) {
    if (name != "log.csv") CHECK(read_file(resumed.path() / name) == read_file(unbroken.path() / name));
  }
}

TEST_CASE("A run in version 1 of the optimizer's format goes on") {
  const TinyRun run;
  const ModelFolder stored(kStoredRuns / "version-1");
  REQUIRE(files_in(stored.path()) == "config.json log.csv model.safetensors optimizer.2.safetensors");
  // Not to the bit, since another CPU may have taken its first steps.
  CHECK(distance(run.into(stored.path(), ExistingRun::resume), run.into({})) < 1e-3);
}

TEST_CASE("What a kill leaves at any point of a save resumes") {
  const TinyRun run;
  const ModelFolder early;
  const ModelFolder late;
  static_cast<void>(run.into(early.path(), ExistingRun::refuse, 2));
  static_cast<void>(run.into(late.path(), ExistingRun::refuse, 4));
  const ModelFolder killed(early.path());
  killed.write("log.csv", read_file(late.path() / "log.csv") + "5,2.3");
  killed.write(".gyre-0badf00d.partial", "half a file");
  const int renames = GENERATE(0, 1, 2);
  for (const char* name :
       std::array{"optimizer.4.safetensors", "model.safetensors"} | std::views::take(renames))
    killed.write(name, read_file(late.path() / name));
  CHECK(same_numbers(run.into(killed.path(), ExistingRun::resume), run.into({})));
  CHECK(files_in(killed.path()) == "config.json log.csv loss.svg model.safetensors optimizer.6.safetensors");
}

#ifdef __linux__
TEST_CASE("A full disk leaves the last checkpoint whole") {
  const TinyRun run;
  const ModelFolder folder;
  static_cast<void>(run.into(folder.path(), ExistingRun::refuse, 2));
  const std::string files = files_in(folder.path());
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit full{2000, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &full);
  const std::string error = error_of([&] { return run.into(folder.path(), ExistingRun::resume); });
  setrlimit(RLIMIT_FSIZE, &usual);
  static_cast<void>(std::signal(SIGXFSZ, handler));
  CHECK((error.starts_with("step 4: cannot write") && error.contains("optimizer.4.safetensors")));
  CHECK(files_in(folder.path()) == files);
  CHECK(same_numbers(run.into(folder.path(), ExistingRun::resume), run.into({})));
}
#endif

TEST_CASE("A loss that is not finite stops the run, and spares the last good checkpoint") {
  TinyRun run;
  run.options.held_out = GENERATE(0, 1);
  const Index ruined_after = GENERATE(3, 4);
  const ModelFolder folder;
  Trainable model(run.start);
  run.options.out = folder.path();
  run.options.progress = [&](const StepRecord& record) {
    if (record.step == ruined_after)
      model.weight("embedding.weight") *= std::numeric_limits<float>::infinity();
    return true;
  };
  const std::string error = error_of([&] { train(model, run.data, run.options); });
  CHECK((error.starts_with("step 4: the ") && error.contains(" not finite")));
  CHECK(files_in(folder.path()).ends_with("model.safetensors optimizer.2.safetensors"));
  CHECK(Trainable(folder.path()).weights().allFinite());
}

TEST_CASE("A run is overwritten only when asked, and resumed only as it was started") {
  TinyRun run;
  const ModelFolder folder;
  folder.write("notes.txt", "mine");
  const Eigen::VectorXf weights = run.into(folder.path(), ExistingRun::refuse, 2);
  CHECK_ERROR(run.into(folder.path()), "holds a run; resume it");
  CHECK_ERROR(run.into(run.start, ExistingRun::overwrite), "the folder that the model comes from");
  const ModelFolder other_model(kNative);
  CHECK_ERROR(run.into(other_model.path(), ExistingRun::overwrite),
              "holds model.safetensors, which is of no run");

  const auto resume_with = [&](const std::function<void(TinyRun&)>& change) {
    TinyRun changed;
    change(changed);
    return changed.into(folder.path(), ExistingRun::resume);
  };
  CHECK_ERROR(resume_with([](TinyRun& each) { each.options.batch = 2; }),
              "started with batch = 3, and cannot go on with 2");
  CHECK_ERROR(resume_with([](TinyRun& each) { each.data.checksum += 1; }), "started with data = ");
  CHECK_ERROR(resume_with([](TinyRun& each) { each.start = kFamilyFolders / "llama"; }),
              "config.json: the run was started with");

  const std::string state = read_file(folder.path() / "optimizer.2.safetensors");
  folder.write("optimizer.2.safetensors",
               std::string(state).replace(state.find(R"("version":"1")"), 13, R"("version":"2")"));
  CHECK_ERROR(run.into(folder.path(), ExistingRun::resume), "it is of version 2");
  folder.write("optimizer.2.safetensors", state.substr(0, state.size() - 1));
  CHECK_ERROR(run.into(folder.path(), ExistingRun::resume), "optimizer.2.safetensors: it is cut short");
  CHECK(same_numbers(Trainable(folder.path()).weights(), weights));

  folder.write("chat_template.jinja", "mine");
  CHECK_ERROR(run.into(folder.path(), ExistingRun::overwrite),
              "chat_template.jinja, which the new run would not replace");
  std::filesystem::rename(folder.path() / "model.safetensors", folder.path() / "chat_template.jinja");
  CHECK_ERROR(run.into(folder.path(), ExistingRun::resume), "has lost its model.safetensors");
  std::filesystem::rename(folder.path() / "chat_template.jinja", folder.path() / "model.safetensors");

  run.start = kFamilyFolders / "llama";
  run.model.lora = {.rank = 1};
  CHECK_ERROR(run.into(folder.path(), ExistingRun::resume), "holds a run without an adapter");
  static_cast<void>(run.into(folder.path(), ExistingRun::overwrite));
  CHECK(files_in(folder.path()) ==
        "adapter_config.json adapter_model.safetensors log.csv loss.svg notes.txt optimizer.6.safetensors");
}

TEST_CASE("An adapter's run resumes on its base wherever that lies, and on no other") {
  TinyRun run{.start = kFamilyFolders / "llama", .model = {.lora = LoraOptions{.rank = 1}}};
  const ModelFolder folder;
  const ModelFolder moved(run.start);
  static_cast<void>(run.into(folder.path(), ExistingRun::refuse, 2));
  run.start = moved.path();
  static_cast<void>(run.into(folder.path(), ExistingRun::resume, 4));
  save(Trainable(kFamilyFolders / "llama" / "config.json"), moved.path());
  CHECK_ERROR(run.into(folder.path(), ExistingRun::resume), "started with weights = ");
}

TEST_CASE("A comparison trains each kind as a run of its own would") {
  const TinyRun run;
  const Config config = read_config(run.start);
  const auto results = compare_kinds(config, run.data, {.seeds = 2, .run = run.options});
  REQUIRE(results.size() == kFfnKinds.size());
  const KindResult& top2 = results[3];
  Trainable alone(config, {.seed = 2});
  TrainOptions second = run.options;
  second.seed = 2;
  CHECK(top2.losses.at(1) == train(alone, run.data, second).validation_loss);
  CHECK(std::abs(top2.spread().value_or(0) -
                 std::abs(top2.losses[0] - top2.losses[1]) / std::numbers::sqrt2) < 1e-12);
  CHECK(std::abs(top2.curve.points.back().loss - top2.mean_loss()) < 1e-12);
  CHECK((top2.peak_load >= 1 && !results[0].peak_load && top2.counts.total == results[0].counts.total));
}

TEST_CASE("In a picture of curves, words stay text") {
  const std::string svg = loss_curves_svg(std::vector<Curve>{{"a<b", {{1, 2}}}, {"empty"}}, "R&D");
  CHECK((svg.contains(">a&#60;b<") && svg.contains(">R&#38;D<") && !svg.contains("nan")));
}

}  // namespace
}  // namespace gyre::test
