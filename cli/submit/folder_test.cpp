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
      "*.log\n# a.py\n!keep.log\n/top\nbuild/\ndocs/**/*.pdf\n\\#odd\ndata[0-9]\n**/");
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

TEST_CASE("an ignore file counts however an editor has saved it, or else is refused") {
  using std::string_literals::operator""s;
  const Project project;
  for (const char* name : {"a", "b", "c", "\u00e9"}) project.add(name);
  for (const std::string& text : {"\357\273\277a\r\nb\r\n\u00e9"s, "a\rb\r\u00e9\r"s,
                                  "\377\376a\0\r\0\n\0b\0\n\0\351\0"s, "\376\377\0a\0\n\0b\0\n\0\351"s}) {
    project.add(".gitignore", text);
    CHECK(project.listed() == ".gitignore c");
  }
  // The last is what PowerShell's >> makes of a file in UTF-8.
  for (const std::string& text : {"# Code\n# caf\351\nb\n"s, "# Code\nb\0\r\0\n\0"s}) {
    project.add(".gitignore", text);
    CHECK(contains(project.listed(), ".gitignore: line 2 is not plain text"));
  }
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
