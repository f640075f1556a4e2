#pragma once

#include <algorithm>
#include <array>

#include "gyre/kernels/recurrent/recurrent_cache.hpp"

// The gated delta rule: linear attention whose state S [key_dim, value_dim], for each value head, fades by
// `decay` and then moves by `beta` towards giving v for k. q and k are [rows, key_heads * key_dim], v and the
// result [rows, value_heads * value_dim], and decay and beta [rows, value_heads]. Consecutive value heads
// share a key head. Normalise q and k first, if they are to be normalised.

namespace gyre {

/// The sizes of a delta rule's heads.
struct DeltaRuleShape {
  Index key_heads = 0;
  Index value_heads = 0;  // a multiple of key_heads
  Index key_dim = 0;
  Index value_dim = 0;

  [[nodiscard]] Index key_width() const { return key_heads * key_dim; }
  [[nodiscard]] Index value_width() const { return value_heads * value_dim; }
  [[nodiscard]] Index key_head_of(Index value_head) const { return value_head / (value_heads / key_heads); }
  bool operator==(const DeltaRuleShape&) const = default;
};

inline void validate(const DeltaRuleShape& shape) {
  require_in_range(shape.value_heads, 1, kMaxWidth, "the number of value heads");
  require(shape.key_heads > 0 && shape.value_heads % shape.key_heads == 0,
          "the number of key heads is {}; it must divide that of value heads, {}", shape.key_heads,
          shape.value_heads);
  require_in_range(shape.key_dim, 1, kMaxWidth / shape.key_heads, "the width of a key head");
  require_in_range(shape.value_dim, 1, kMaxWidth / shape.value_heads, "the width of a value head");
}

namespace reference {

/// One head, from `state` on, which it updates.
template <class Q, class K, class V, class Decay, class Beta, class State>
Matrix<typename Q::Scalar> delta_rule_head(const Q& q, const K& k, const V& v, const Decay& decay,
                                           const Beta& beta, State&& state) {
  using Rows = Matrix<typename Q::Scalar>;
  Rows out(v.rows(), v.cols());
  for (Index t = 0; t < q.rows(); ++t) {
    state *= decay(t, 0);
    const Rows delta = beta(t, 0) * (v.row(t) - k.row(t) * state);
    state += k.row(t).transpose() * delta;
    out.row(t) = q.row(t) * state;
  }
  return out;
}

template <class Q, class K, class V, class Decay, class Beta>
Matrix<typename Q::Scalar> gated_delta_rule(const Q& q, const K& k, const V& v, const Decay& decay,
                                            const Beta& beta, const DeltaRuleShape& shape) {
  using Rows = Matrix<typename Q::Scalar>;
  Rows out(v.rows(), v.cols());
  for (Index head = 0; head < shape.value_heads; ++head) {
    const auto key_part = [&](const auto& all) {
      return Rows(all.matrix().middleCols(shape.key_head_of(head) * shape.key_dim, shape.key_dim));
    };
    out.middleCols(head * shape.value_dim, shape.value_dim) = reference::delta_rule_head(
        key_part(q), key_part(k), v.matrix().middleCols(head * shape.value_dim, shape.value_dim),
        decay.col(head), beta.col(head), Rows(Rows::Zero(shape.key_dim, shape.value_dim)));
  }
  return out;
}

}  // namespace reference

/// The real-time form. Immutable.
template <Real Scalar>
class GatedDeltaRule {
 public:
  /// Its state has a row for each band of columns of each head, which holds [key_dim][kColumns].
  using Cache = RecurrentCache<Scalar>;

  explicit GatedDeltaRule(const DeltaRuleShape& shape) : shape_(shape) { validate(shape); }

  [[nodiscard]] Cache make_cache(const CacheOptions& options = {}) const {
    return {bands(), shape_.key_dim * kColumns, input_width(), options};
  }

  /// The rows continue the runs' caches.
  template <Dense Q, Dense K, Dense V, Dense Decay, Dense Beta, Writable Out>
  void apply(const Q& q, const K& k, const V& v, const Decay& decay, const Beta& beta, Runs<Cache> runs,
             Out&& out, Workspace& workspace) const {
    require_shape(out, q.rows(), shape_.value_width(), "out");
    validate(runs, q.rows());
    for (const Run<Cache>& run : runs)
      run.cache->require_shapes(bands(), shape_.key_dim * kColumns, input_width());
    Scratch scratch(workspace);
    const View<Scalar> x = scratch.matrix<Scalar>(q.rows(), input_width());
    const auto put = [](const auto& from, const View<Scalar>& to, const char* name) {
      require_shape(from, to.rows(), to.cols(), name);
      detail::copy(from, View<Scalar>(to));
    };
    const auto parts = split(x);
    put(q, parts[0], "q");
    put(k, parts[1], "k");
    put(v, parts[2], "v");
    put(decay, parts[3], "decay");
    put(beta, parts[4], "beta");

    const auto step = [&](View<Scalar> state, View<const Scalar> rows, View<Scalar> result) {
      workspace.for_each(bands(), rows.rows() * state.cols() / 4,
                         [&](Index band) { run_band(band, state.row_data(band), rows, result); });
    };
    const auto kernel = [&](const View<Scalar>& result, const View<const Scalar>& rows) {
      advance_caches(runs, rows, result, workspace, step);
    };
    detail::on_rows<Scalar>(workspace, out, kernel, x);
  }

 private:
  static constexpr Index kColumns = detail::kDeltaColumns<Scalar>;

  [[nodiscard]] Index bands_of_head() const { return divide_up(shape_.value_dim, kColumns); }
  [[nodiscard]] Index bands() const { return shape_.value_heads * bands_of_head(); }
  [[nodiscard]] Index input_width() const {
    return 2 * shape_.key_width() + shape_.value_width() + 2 * shape_.value_heads;
  }

  /// A cache journals one matrix, so q, k, v, decay and beta lie side by side in it.
  template <class T>
  [[nodiscard]] std::array<View<T>, 5> split(const View<T>& x) const {
    Index end = 0;
    const auto next = [&](Index width) { return x.columns(std::exchange(end, end + width), width); };
    return {next(shape_.key_width()), next(shape_.key_width()), next(shape_.value_width()),
            next(shape_.value_heads), next(shape_.value_heads)};
  }

  void run_band(Index band, Scalar* state, const View<const Scalar>& x, const View<Scalar>& out) const {
    const auto [q, k, v, decay, beta] = split(x);
    const Index head = band / bands_of_head();
    const Index within = band % bands_of_head() * kColumns;
    const Index columns = (std::min)(kColumns, shape_.value_dim - within);
    const Index first = head * shape_.value_dim + within;
    const Index key = shape_.key_head_of(head) * shape_.key_dim;
    if constexpr (Tuned<Scalar>) {
      detail::dispatch(detail::DeltaRuleJob<Scalar>{state, shape_.key_dim, columns, x.rows(), x.outerStride(),
                                                    q.data() + key, k.data() + key, v.data() + first,
                                                    decay.data() + head, beta.data() + head,
                                                    out.row_data(0) + first, out.outerStride()});
    } else {
      out.columns(first, columns) = reference::delta_rule_head(
          q.columns(key, shape_.key_dim), k.columns(key, shape_.key_dim), v.columns(first, columns),
          decay.col(head), beta.col(head), View<Scalar>(state, shape_.key_dim, columns, kColumns));
    }
  }

  DeltaRuleShape shape_;
};

/// A whole sequence at once.
template <Dense Q, Dense K, Dense V, Dense Decay, Dense Beta>
Matrix<typename Q::Scalar> gated_delta_rule(const Q& q, const K& k, const V& v, const Decay& decay,
                                            const Beta& beta, const DeltaRuleShape& shape,
                                            ThreadPool* pool = nullptr) {
  const GatedDeltaRule<Wide<typename Q::Scalar>> rule(shape);
  auto cache = rule.make_cache();
  Matrix<typename Q::Scalar> out(q.rows(), shape.value_width());
  Workspace workspace(pool);
  rule.apply(q, k, v, decay, beta, std::array{Run{&cache, q.rows()}}, out, workspace);
  return out;
}

}  // namespace gyre
