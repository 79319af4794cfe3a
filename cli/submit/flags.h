#pragma once

#include "adapter/ray/submission.h"
#include "cli/submit/folder.h"
#include "cli/support/command.h"

namespace rayferry::cli {

// This is what the flags of `submit` ask for, together with the files that they name.
struct SubmitOptions {
  adapter::Submission submission;
  Json metadata;       // This holds the job's labels and annotations, and its name if one is given.
  std::string folder;  // This is the folder to take a snapshot of, if there is one.
  FolderRules rules;
};

std::vector<Flag> submit_flags();
Result<SubmitOptions> read_submit_flags(const Arguments& arguments);

}  // namespace rayferry::cli
