#pragma once

#include "adapter/ray/resources.h"
#include "kueue/names.h"

// Only tests use these resources.
namespace rayferry {

inline const kube::Resource kCrds{"apiextensions.k8s.io", "v1", "CustomResourceDefinition",
                                  "customresourcedefinitions"};
inline const kube::Resource kWorkloadPriorityClasses =
    kueue::resource("WorkloadPriorityClass", "workloadpriorityclasses");

}  // namespace rayferry
