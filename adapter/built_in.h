#pragma once

#include "adapter/kind.h"

// The rows of `built_in_kinds` that have files of their own.
namespace rayferry::adapter {

Kind ray_job();
Kind ray_cluster();
Kind ray_service();
Kind batch_job();

// One sign for each of these conditions being true.
std::vector<Sign> conditions(std::initializer_list<std::string> types);

}  // namespace rayferry::adapter
