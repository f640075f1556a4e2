#pragma once

#include <algorithm>

#include "gyre/core/workspace.hpp"
#include "support/allocations.hpp"
#include "support/catch.hpp"
#include "support/guarded_matrix.hpp"
#include "support/instruction_sets.hpp"
#include "support/matrices.hpp"

namespace gyre::test {

template <class Scalar>
using ColumnMajor = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::ColMajor>;

/// Holds a kernel's real-time form, `apply(x, out, workspace)`, to all that docs/kernels.md promises of one,
/// on each instruction set.
template <class Scalar, class Apply>
void check_real_time_form(const Matrix<Scalar>& x, const Matrix<Scalar>& expected, const Apply& apply,
                          double tolerance = kTolerance<Scalar>) {
  ThreadPool pool(3);
  on_each_instruction_set([&] {
    Workspace workspace;
    const GuardedMatrix<Scalar> guarded_x(x);
    const GuardedMatrix<Scalar> guarded_out(Random(1).matrix<Scalar>(expected.rows(), expected.cols()));
    View<Scalar> result = guarded_out.view();
    apply(guarded_x.view(), result, workspace);
    CHECK(distance(result, expected) < tolerance);
    CHECK(same_bits(guarded_x.view(), x));
    CHECK(count_allocations([&] { apply(guarded_x.view(), result, workspace); }) == 0);

    Workspace threaded(&pool);
    for (const Index shift : {0, 1, 2}) {
      INFO("x and out are blocks of one matrix, and out starts " << shift - 1 << " rows after x");
      Matrix<Scalar> both = Random(2).matrix<Scalar>(x.rows() + 2, (std::max)(x.cols(), expected.cols()) + 1);
      both.block(1, 0, x.rows(), x.cols()) = x;
      Matrix<Scalar> wanted = both;
      wanted.block(shift, 0, result.rows(), result.cols()) = result;
      View<Scalar> out = both.block(shift, 0, result.rows(), result.cols());
      apply(view_of(both.block(1, 0, x.rows(), x.cols())), out, threaded);
      CHECK(same_bits(both, wanted));
    }

    const ColumnMajor<Scalar> column_x = x;
    ColumnMajor<Scalar> column_out(result.rows(), result.cols());
    apply(column_x, column_out, threaded);
    CHECK(distance(column_out, result) == 0);
    CHECK(count_allocations([&] { apply(column_x, column_out, threaded); }) == 0);
  });
}

}  // namespace gyre::test
