#pragma once

#include <tactor/graph.hpp>

#include <cstdint>
#include <string_view>
#include <vector>

// Ordering and assertions.
namespace tactor {

inline Output identity(const Input& x, std::string_view name = {}) {
  return apply_op("Identity", {x}, {}, name);
}
inline Output stop_gradient(const Input& x) { return apply_op("StopGradient", {x}); }

/// An op that is done when all of `operations` are. There must be at least one.
Operation group(const std::vector<Operation>& operations, std::string_view name = "group");

/// Fails with InvalidArgument unless the scalar `condition` holds. The message shows the first
/// `summarize` elements of each of `data`, or all if it is negative.
Operation assert_that(const Input& condition, const std::vector<Input>& data,
                      int64_t summarize = 3);

/// Each of these fails unless its condition holds for every element, so an empty tensor passes.
/// The error shows `message`, then `data`; or, with no data, the condition and the operands.
Operation assert_positive(const Output& x, const std::vector<Input>& data = {},
                          int64_t summarize = 3, std::string_view message = {});
Operation assert_negative(const Output& x, const std::vector<Input>& data = {},
                          int64_t summarize = 3, std::string_view message = {});
Operation assert_non_positive(const Output& x, const std::vector<Input>& data = {},
                              int64_t summarize = 3, std::string_view message = {});
Operation assert_non_negative(const Output& x, const std::vector<Input>& data = {},
                              int64_t summarize = 3, std::string_view message = {});
Operation assert_equal(const Input& x, const Input& y, const std::vector<Input>& data = {},
                       int64_t summarize = 3, std::string_view message = {});
Operation assert_none_equal(const Input& x, const Input& y, const std::vector<Input>& data = {},
                            int64_t summarize = 3, std::string_view message = {});
Operation assert_less(const Input& x, const Input& y, const std::vector<Input>& data = {},
                      int64_t summarize = 3, std::string_view message = {});
Operation assert_less_equal(const Input& x, const Input& y, const std::vector<Input>& data = {},
                            int64_t summarize = 3, std::string_view message = {});
Operation assert_greater(const Input& x, const Input& y, const std::vector<Input>& data = {},
                         int64_t summarize = 3, std::string_view message = {});
Operation assert_greater_equal(const Input& x, const Input& y, const std::vector<Input>& data = {},
                               int64_t summarize = 3, std::string_view message = {});
/// |x - y| <= atol + rtol * |y|.
Operation assert_near(const Output& x, const Output& y, double rtol, double atol,
                      const std::vector<Input>& data = {}, int64_t summarize = 3,
                      std::string_view message = {});

/// These two throw at once if the rank is known and wrong.
Operation assert_rank(const Output& x, int rank, const std::vector<Input>& data = {},
                      int64_t summarize = 3, std::string_view message = {});
Operation assert_rank_at_least(const Output& x, int rank, const std::vector<Input>& data = {},
                               int64_t summarize = 3, std::string_view message = {});

}  // namespace tactor
