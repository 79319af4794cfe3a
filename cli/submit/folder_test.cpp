#include "cli/submit/folder.h"

#include <doctest/doctest.h>

#include "cli/submit/ignore.h"
#include "testing/http_rig.h"

namespace rayferry::cli {
namespace {

namespace fs = std::filesystem;

struct Project : http::testing::Folder {
  void add(const std::string& name, const std::string& text = "") const {
    fs::create_directories((fs::path(path()) / name).parent_path());
    write(name, text);
  }
  std::string listed(const FolderRules& rules = {}) const {
    const auto entries = list_folder(path(), rules);
    if (!entries) return entries.error();
    std::vector<std::string> paths;
    for (const FolderEntry& entry : *entries) paths.push_back(entry.path);
    return join(paths, " ");
  }
  std::string packed() const { return pack_folder(path(), list_folder(path(), {}).value()).value(); }
};

TEST_CASE("ignore patterns are anchored, negated and globbed as in Ray") {
  const IgnorePatterns patterns(
      "\xef\xbb\xbf*.log\r\n# "
      "a.py\r\n!keep.log\r\n/top\r\nbuild/\r\ndocs/**/*.pdf\r\n\\#odd\r\ndata[0-9]\r\n**/");
  for (const char* path : {"a.log", "x/a.log", "a.log/b", "top", "top/a", "build/a", "x/build/a/b",
                           "docs/a.pdf", "docs/x/y/a.pdf", "#odd", "data1"})
    CHECK_MESSAGE(patterns.ignores(path), path);
  for (const char* path : {"a.py", "keep.log", "x/keep.log", "x/top", "build", "x/docs/a.pdf", "data"})
    CHECK_MESSAGE(!patterns.ignores(path), path);
}

TEST_CASE("a folder is listed without what its ignore files and Ray leave out") {
  const Project project;
  for (const char* name :
       {"a.py", "a.ckpt", "lib/b.py", "lib/local", "local", ".git/HEAD", "lib/__pycache__/b.pyc", "notes"})
    project.add(name);
  project.add(".gitignore", "*.ckpt");
  project.add("lib/.rayignore", "local");
  fs::create_directory(project.path() + "/empty");
  fs::create_symlink("a.py", project.path() + "/link");
  fs::create_symlink("nothing", project.path() + "/broken");
  CHECK(project.listed({{"notes"}}) == ".gitignore a.py empty lib/.rayignore lib/b.py link local");
  CHECK(contains(project.listed({.obeys_gitignore = false}), "a.ckpt"));
  fs::create_directory_symlink("..", project.path() + "/lib/up");
  CHECK(contains(project.listed(), "is a link to a folder that contains it"));
}

TEST_CASE("a folder past the limit is refused with its largest files, and with what to do") {
  const Project project;
  for (const auto& [name, size] :
       {std::pair<const char*, std::uintmax_t>{"data/set", 1ULL << 36}, {"model.pt", 3 << 20}}) {
    project.add(name);
    fs::resize_file(project.path() + "/" + name, size);
  }
  CHECK(contains(project.listed(),
                 "the limit is 32 MiB; the largest files are data/set (65536.0 MiB), model.pt (3.0 MiB)"));
  CHECK(contains(project.listed(), "give --working-dir the URL"));
}

TEST_CASE("an archive depends on names, modes and contents, and not on where or when they were written") {
  const Project first, second;
  first.add("b/c", "2");
  first.add("a", "1");
  second.add("a", "1");
  second.add("b/c", "2");
  fs::last_write_time(second.path() + "/a", fs::file_time_type::clock::now() - 48h);
  CHECK(first.packed() == second.packed());
  // The header of gzip has a time in these bytes.
  CHECK(first.packed().substr(4, 4) == std::string(4, '\0'));
  fs::permissions(second.path() + "/a", fs::perms::owner_exec, fs::perm_options::add);
  CHECK(first.packed() != second.packed());
}

}  // namespace
}  // namespace rayferry::cli
