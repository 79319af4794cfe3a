#pragma once

#include "adapter/kind.h"

// These rows of `built_in_kinds` have files of their own.
namespace rayferry::adapter {

Kind ray_job();
Kind ray_cluster();
Kind ray_service();
Kind batch_job();

// Returns one matcher for each of these condition types, which matches if that condition is true.
std::vector<FieldMatcher> conditions(std::initializer_list<std::string> types);

}  // namespace rayferry::adapter
