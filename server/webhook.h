#pragma once

#include "dispatcher/model/cluster.h"
#include "dispatcher/model/options.h"
#include "http/client.h"

// The mutating webhook hands a new job to the dispatcher if the job's queue leads there. It also warns of an
// edit that restarts a job.
namespace rayferry::server {

using IsDispatched = std::function<bool(const kube::Key& local_queue)>;

// Answers an AdmissionReview. It never refuses a job.
http::Response review_admission(const http::Request& request, const dispatcher::Options& options,
                                const dispatcher::Cluster& manager, const IsDispatched& is_dispatched);

}  // namespace rayferry::server
