#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>

#include "base/json.h"
#include "base/text.h"

namespace rayferry::log {
namespace {

constexpr std::size_t kMaxValueBytes = 4096;
constexpr std::array kSpdlogLevels = {spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                      spdlog::level::err};

struct Output {
  Output() { use(Format::kText); }
  void use(Format wanted) {
    format = wanted;
    logger.set_level(spdlog::level::debug);
    logger.set_pattern(format == Format::kJson ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v})"
                                               : "%Y-%m-%dT%H:%M:%S.%eZ %-7l %v",
                       spdlog::pattern_time_type::utc);
  }

  spdlog::logger logger{"rayferry", std::make_shared<spdlog::sinks::stderr_sink_mt>()};
  Level level = Level::kInfo;
  Format format = Format::kText;
  std::function<void(std::string_view)> sink;
};

Output& output() {
  static Output instance;
  return instance;
}

std::string clean(std::string_view text) { return printable(shorten(text, kMaxValueBytes)); }

std::string as_json(std::string_view text) { return Json(clean(text)).dump(); }

std::string format_field(const Field& field, Format format) {
  if (field.value.empty()) return "";
  if (format == Format::kJson) return fmt::format(",\"{}\":{}", field.name, as_json(field.value));
  const bool bare = field.value.find_first_of(" \"=") == std::string_view::npos;
  return fmt::format(" {}={}", field.name, bare ? clean(field.value) : as_json(field.value));
}

}  // namespace

void configure(Level level, Format format) {
  output().level = level;
  output().use(format);
}

void redirect(std::function<void(std::string_view)> sink) { output().sink = std::move(sink); }

bool enabled(Level level) { return level >= output().level; }

void write(Level level, std::string_view message, Fields fields) {
  if (!enabled(level)) return;
  Output& out = output();
  std::string line = out.format == Format::kJson ? "\"msg\":" + as_json(message) : clean(message);
  for (const Field& field : fields) line += format_field(field, out.format);
  if (out.sink) return out.sink(line);
  out.logger.log(kSpdlogLevels.at(static_cast<std::size_t>(level)), spdlog::string_view_t(line));
}

}  // namespace rayferry::log
