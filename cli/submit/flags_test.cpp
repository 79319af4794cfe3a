#include "cli/submit/flags.h"

#include <doctest/doctest.h>

#include "testing/http_rig.h"
#include "testing/result.h"

namespace rayferry::cli {
namespace {

Result<SubmitOptions> with_flag(const std::string& flag, const std::string& value) {
  return read_submit_flags({{{kCommandWords, {"true"}}, {flag, {value}}}});
}

TEST_CASE("a file of requirements is inlined, whatever its name and however it was saved") {
  using std::string_literals::operator""s;
  const http::testing::Folder folder;
  const auto packages = [](const Result<SubmitOptions>& options) {
    return options ? options->submission.runtime_env["pip"].dump() : options.error();
  };
  // This is how PowerShell saves the output of `pip freeze`.
  const std::string frozen = folder.write("requirements.txt", "\377\376a\0\r\0\n\0b\0\r\0\n\0"s);
  CHECK(packages(with_flag("--pip", frozen)) == R"(["a","b"])");
  for (const char* mark : {"\377\376", "\357\273\277"})
    CHECK(packages(with_flag("--pip", folder.write("empty.txt", mark))) == "[]");
  for (const char* line : {"-r '/a b'", "a @ ${WHEELS}/a.whl"})
    CHECK(packages(with_flag("--pip", line)) == Json::array({line}).dump());
  const std::string other = folder.write("requirements.in", "# Tools\r--require-hashes\r-r /etc/b.txt\r");
  CHECK(packages(with_flag("--runtime-env-json", Json().set("pip", other).dump())) ==
        R"(["--require-hashes","-r /etc/b.txt"])");
}

TEST_CASE("a runtime environment that would fail in the pod, or lose a field, is refused") {
  const std::pair<const char*, const char*> cases[] = {
      {R"({"excludes": "secrets"})", "excludes: expected a list of texts"},
      {R"({"excludes": [2024]})", "excludes: expected a list of texts"},
      {R"({"py_modules": "./mod"})", "py_modules: expected a list of texts"},
      {R"({"working_dir": ["proj"]})", "working_dir: expected a folder or a URL"},
      {R"({"env_vars": {"A": null}})", "env_vars: expected names with text"},
      {R"({"pip": ["-r base.txt"]})", "names a local file"},
      {R"({"pip": {"packages": ["-rbase.txt"]}})", "names a local file"},
      {R"({"uv": ["--requirement=base.txt"]})", "names a local file"},
      {R"({"pip": ["./mod"]})", "names a local file"},
      {R"({"pip": ["wheels/a.whl"]})", "names a local file"},
      {R"({"pip": ["-f wheels"]})", "names a local file"},
      {R"({"pip": 5})", "pip: expected a file or a list of packages"},
      {R"({"uv": {"packages": [{"a": "b"}]}})", "uv: expected a file or a list of packages"},
  };
  for (const auto& each : cases)
    CHECK_MESSAGE(contains(error_of(with_flag("--runtime-env-json", each.first)), each.second), each.first);
}

TEST_CASE("a runtime environment may be JSON as Python writes it") {
  const auto options = with_flag("--runtime-env-json", R"({"env_vars": {"A": "\ud83d\ude00"}})");
  REQUIRE(error_of(options) == "");
  CHECK(options->submission.runtime_env["env_vars"]["A"] == "\U0001f600");
}

}  // namespace
}  // namespace rayferry::cli
