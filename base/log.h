#pragma once

#include <functional>
#include <initializer_list>
#include <string_view>

// Each call writes one line to standard error. Never pass a credential or a job's spec.
namespace rayferry::log {

enum class Level { kDebug, kInfo, kWarn, kError, kOff };
enum class Format { kText, kJson };

// A field with an empty value is left out.
struct Field {
  std::string_view name;
  std::string_view value;
};
using Fields = std::initializer_list<Field>;

void configure(Level level, Format format);
// Sends each line, without its time and level, to `sink` instead of standard error. A null sink undoes that.
void redirect(std::function<void(std::string_view line)> sink);
bool enabled(Level level);
void write(Level level, std::string_view message, Fields fields);

inline void debug(std::string_view message, Fields fields = {}) { write(Level::kDebug, message, fields); }
inline void info(std::string_view message, Fields fields = {}) { write(Level::kInfo, message, fields); }
inline void warn(std::string_view message, Fields fields = {}) { write(Level::kWarn, message, fields); }
inline void error(std::string_view message, Fields fields = {}) { write(Level::kError, message, fields); }

}  // namespace rayferry::log
