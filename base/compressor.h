#pragma once

#include <memory>
#include <string>

struct ZSTD_CDict_s;

namespace rayferry {

class Compressed {
 public:
  explicit operator bool() const { return !frame_.empty(); }
  std::string decompress() const;

 private:
  friend class Compressor;

  std::string frame_;
  std::shared_ptr<const std::string> dictionary_;
};

// A Compressor is for many short texts that are alike. It uses one of them as zstd's dictionary for the next
// thousand, so that what they have in common is stored only once.
class Compressor {
 public:
  Compressed compress(std::string_view text);

 private:
  std::shared_ptr<const std::string> dictionary_;
  std::shared_ptr<ZSTD_CDict_s> tables_;
  int uses_left_ = 0;
};

}  // namespace rayferry
