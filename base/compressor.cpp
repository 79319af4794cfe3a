#include "base/compressor.h"

#include <zstd.h>

#include <new>

namespace rayferry {
namespace {

constexpr int kLevel = 1;
constexpr int kUsesPerDictionary = 1000;
constexpr std::size_t kMaxDictionaryBytes = 32 << 10;

// zstd only ever reads its own output here, so it can fail only for lack of memory.
std::size_t checked(std::size_t result) {
  if (ZSTD_isError(result) != 0) throw std::bad_alloc();
  return result;
}

}  // namespace

Compressed Compressor::compress(std::string_view text) {
  thread_local const std::shared_ptr<ZSTD_CCtx> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (uses_left_-- == 0) {
    dictionary_ = std::make_shared<std::string>(text.substr(0, kMaxDictionaryBytes));
    tables_.reset(ZSTD_createCDict(dictionary_->data(), dictionary_->size(), kLevel), ZSTD_freeCDict);
    uses_left_ = kUsesPerDictionary;
  }
  std::string buffer(ZSTD_compressBound(text.size()), '\0');
  Compressed result;
  result.frame_.assign(buffer, 0,
                       checked(ZSTD_compress_usingCDict(context.get(), buffer.data(), buffer.size(),
                                                        text.data(), text.size(), tables_.get())));
  result.dictionary_ = dictionary_;
  return result;
}

std::string Compressed::decompress() const {
  thread_local const std::shared_ptr<ZSTD_DCtx> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  std::string text(ZSTD_getFrameContentSize(frame_.data(), frame_.size()), '\0');
  checked(ZSTD_decompress_usingDict(context.get(), text.data(), text.size(), frame_.data(), frame_.size(),
                                    dictionary_->data(), dictionary_->size()));
  return text;
}

}  // namespace rayferry
