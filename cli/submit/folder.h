#pragma once

#include <filesystem>
#include <vector>

#include "base/result.h"

namespace rayferry::cli {

// Snapshots live in the manager's etcd, which is usually given no more than a few GiB.
inline constexpr std::uintmax_t kMaxFolderBytes = 32 << 20;
inline constexpr std::size_t kMaxFolderEntries = 20'000;

// This is a file or an empty folder.
struct FolderEntry {
  std::string path;  // It is relative to the submitted folder.
  std::filesystem::file_status status;
  std::uintmax_t size = 0;
};

struct FolderRules {
  std::vector<std::string> excludes;  // These patterns apply beside those of the ignore files.
  bool obeys_gitignore = true;
  std::string default_excludes = ".git,.venv,venv,__pycache__";
};

// Returns what Ray would upload of the folder, sorted by path. Links are followed. No file is read but the
// ignore files, so a folder that exceeds a limit is refused at once.
Result<std::vector<FolderEntry>> list_folder(const std::filesystem::path& folder, const FolderRules& rules);
// Returns a .tar.gz whose bytes depend only on the entries' paths, modes and contents.
Result<std::string> pack_folder(const std::filesystem::path& folder, const std::vector<FolderEntry>& entries);

std::string format_mib(std::uintmax_t bytes);

}  // namespace rayferry::cli
