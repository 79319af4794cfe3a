#include "cli/job/log_resume.h"

#include <doctest/doctest.h>

namespace rayferry::cli {
namespace {

TEST_CASE("a log that is read again shows each byte once, wherever the first read ended") {
  const std::string_view log =
      "2030-01-01T00:00:01.1Z a\n2030-01-01T00:00:01.3Z b\n2030-01-01T00:00:01.3Z 12 c\n"
      "2030-01-01T00:00:01.2Z late\n10 with no time\n2030-01-01T02:00:02+02:00 \n2030-01-01T00:00:03Z end";
  for (std::size_t cut = 0; cut <= log.size(); ++cut) {
    LogResume resume;
    std::string shown = resume.feed(log.substr(0, cut));
    resume.restart();
    for (std::size_t at = 0; at < log.size(); ++at) shown += resume.feed(log.substr(at, 1));
    CHECK(shown == "a\nb\n12 c\nlate\n10 with no time\n\nend");
    CHECK(resume.since() == parse_time("2030-01-01T00:00:03Z"));
  }
}

TEST_CASE("a log goes on after a tail, and after rotation") {
  LogResume resume;
  CHECK(resume.feed("2030-01-01T00:00:01.2Z b\n") == "b\n");
  resume.restart();
  CHECK(resume.feed("2030-01-01T00:00:01.1Z a\n2030-01-01T00:00:01.2Z b\n2030-01-01T00:00:02Z c\n") == "c\n");
  resume.restart();
  CHECK(resume.feed("2030-01-01T00:00:03Z d\n") == "d\n");
}

}  // namespace
}  // namespace rayferry::cli
