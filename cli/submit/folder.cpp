#include "cli/submit/folder.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/file.h"
#include "base/text.h"
#include "cli/submit/ignore.h"

namespace rayferry::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kHowToShrink =
    "list what the job does not need in .rayignore, or give --working-dir the URL of a zip file, such as "
    "s3://BUCKET/code.zip";

struct Walk {
  struct Ignore {
    std::string prefix;  // This is the path of the ignore file's folder, with its slash.
    IgnorePatterns patterns;
  };

  // Throws fs::filesystem_error.
  Result<> visit(const std::string& prefix, std::vector<Ignore> ignores, std::vector<fs::path> ancestors) {
    const fs::path folder = root / prefix;
    if (std::ranges::count(ancestors, fs::canonical(folder)) > 0)
      return Error{folder.string() + " is a link to a folder that contains it; list it in .rayignore"};
    ancestors.push_back(fs::canonical(folder));
    for (const std::string name : {".gitignore", ".rayignore"}) {
      if ((name == ".gitignore" && !rules.obeys_gitignore) || !fs::is_regular_file(folder / name)) continue;
      const auto text = read_text_file(folder / name);
      if (!text) return Error{text.error()};
      ignores.push_back({prefix, IgnorePatterns(*text)});
    }
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      const std::string path = prefix + entry.path().filename().string();
      const auto hides = [&](const Ignore& each) {
        return each.patterns.ignores(path.substr(each.prefix.size()));
      };
      if (entries.size() > kMaxFolderEntries) break;
      if (std::ranges::any_of(ignores, hides)) continue;
      const fs::file_status status = entry.status();
      if (fs::is_regular_file(status)) entries.push_back({path, status, entry.file_size()});
      if (!fs::is_directory(status)) continue;
      if (fs::is_empty(entry)) entries.push_back({path, status});
      if (auto visited = visit(path + "/", ignores, ancestors); !visited) return visited;
    }
    return {};
  }

  const fs::path& root;
  const FolderRules& rules;
  std::vector<FolderEntry> entries;
};

Result<> check_limits(std::vector<FolderEntry> entries) {
  std::uintmax_t total = 0;
  std::map<std::string_view, int> by_top_folder;
  for (const FolderEntry& entry : entries) {
    total += entry.size;
    ++by_top_folder[cut(entry.path, "/").first];
  }
  if (total <= kMaxFolderBytes && entries.size() <= kMaxFolderEntries) return {};
  if (total <= kMaxFolderBytes) {
    const auto most =
        std::ranges::max_element(by_top_folder, {}, [](const auto& each) { return each.second; });
    return Error{fmt::format("the folder has more than {} files, which is the limit{}; {}", kMaxFolderEntries,
                             most->second > 1 ? fmt::format(", and many are in {}/", most->first) : "",
                             kHowToShrink)};
  }
  std::ranges::sort(entries, std::greater(), &FolderEntry::size);
  std::vector<std::string> largest;
  for (std::size_t i = 0; i < std::min<std::size_t>(entries.size(), 5); ++i)
    largest.push_back(fmt::format("{} ({})", entries[i].path, format_mib(entries[i].size)));
  return Error{fmt::format("the folder has {}{}, and the limit is {} MiB; the largest files are {}; {}",
                           entries.size() > kMaxFolderEntries ? "more than " : "", format_mib(total),
                           kMaxFolderBytes >> 20, join(largest, ", "), kHowToShrink)};
}

}  // namespace

Result<std::vector<FolderEntry>> list_folder(const fs::path& folder, const FolderRules& rules) try {
  if (!fs::is_directory(folder)) return Error{in_quotes(folder.string()) + " is not a folder"};
  Walk walk{folder, rules};
  const std::string excludes =
      join(split(rules.default_excludes, ','), "\n") + "\n" + join(rules.excludes, "\n");
  return walk.visit("", {{"", IgnorePatterns(excludes)}}, {})
      .and_then([&] { return check_limits(walk.entries); })
      .map([&] {
        std::ranges::sort(walk.entries, {}, &FolderEntry::path);
        return walk.entries;
      });
} catch (const fs::filesystem_error& error) {
  return Error{fmt::format("cannot read {}: {}", error.path1().string(), error.code().message())};
}

std::string format_mib(std::uintmax_t bytes) {
  return fmt::format("{:.1f} MiB", static_cast<double>(bytes) / (1 << 20));
}

}  // namespace rayferry::cli
