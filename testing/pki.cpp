#include "testing/pki.h"

#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include <cstdint>
#include <memory>
#include <stdexcept>

#include "base/text.h"

namespace rayferry::pki {
namespace {

constexpr long kDaySeconds = 24L * 60 * 60;

void require(bool succeeded, const std::string& what) {
  if (!succeeded) throw std::runtime_error("cannot make a certificate: bad " + what);
}

template <typename T, typename Free>
std::shared_ptr<T> own(T* object, Free free, const std::string& what) {
  require(object != nullptr, what);
  return {object, free};
}

std::shared_ptr<BIO> source(const std::string& pem) {
  return own(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free, "buffer");
}

template <typename Write>
std::string written(Write write) {
  const auto sink = own(BIO_new(BIO_s_mem()), BIO_free, "buffer");
  require(write(sink.get()) == 1, "encoding");
  char* data = nullptr;
  const long size = BIO_get_mem_data(sink.get(), &data);
  return {data, static_cast<std::size_t>(size)};
}

// This is a certificate that is not yet signed, with a new key.
class Draft {
 public:
  Draft() {
    std::uint64_t serial = 0;
    RAND_bytes(reinterpret_cast<unsigned char*>(&serial), sizeof serial);
    ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate_.get()), serial);
    X509_set_version(certificate_.get(), X509_VERSION_3);
    X509_gmtime_adj(X509_getm_notBefore(certificate_.get()), -kDaySeconds);
    X509_gmtime_adj(X509_getm_notAfter(certificate_.get()), 365 * kDaySeconds);
    X509_set_pubkey(certificate_.get(), key_.get());
  }

  void name(const char* field, const std::string& value) {
    const auto* bytes = reinterpret_cast<const unsigned char*>(value.c_str());
    X509_NAME* subject = X509_get_subject_name(certificate_.get());
    require(X509_NAME_add_entry_by_txt(subject, field, MBSTRING_UTF8, bytes, -1, -1, 0) == 1, value);
  }

  void extend(int id, const std::string& value) {
    const auto extension =
        own(X509V3_EXT_conf_nid(nullptr, nullptr, id, value.c_str()), X509_EXTENSION_free, value);
    X509_add_ext(certificate_.get(), extension.get(), -1);
  }

  Identity self_signed() { return signed_by(certificate_.get(), key_.get()); }

  Identity signed_by(X509* issuer, EVP_PKEY* issuer_key) {
    X509_set_issuer_name(certificate_.get(), X509_get_subject_name(issuer));
    require(X509_sign(certificate_.get(), issuer_key, EVP_sha256()) > 0, "signing key");
    return {written([&](BIO* out) { return PEM_write_bio_X509(out, certificate_.get()); }),
            written([&](BIO* out) {
              // Kubernetes reads a public key out of this form only.
              return PEM_write_bio_PrivateKey_traditional(out, key_.get(), nullptr, nullptr, 0, nullptr,
                                                          nullptr);
            })};
  }

 private:
  std::shared_ptr<X509> certificate_ = own(X509_new(), X509_free, "certificate");
  std::shared_ptr<EVP_PKEY> key_ =
      own(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free, "key");
};

std::string alternative_name(const std::string& host) {
  const bool is_address =
      host.find(':') != std::string::npos || host.find_first_not_of("0123456789.") == std::string::npos;
  return (is_address ? "IP:" : "DNS:") + host;
}

}  // namespace

Identity make_authority(const std::string& name) {
  Draft draft;
  draft.name("CN", name);
  draft.extend(NID_basic_constraints, "critical,CA:TRUE");
  draft.extend(NID_key_usage, "critical,keyCertSign,digitalSignature");
  return draft.self_signed();
}

Identity issue(const Identity& authority, const std::string& common_name,
               const std::vector<std::string>& groups, const std::vector<std::string>& hosts) {
  Draft draft;
  for (const auto& group : groups) draft.name("O", group);
  draft.name("CN", common_name);
  draft.extend(NID_basic_constraints, "critical,CA:FALSE");
  draft.extend(NID_key_usage, "critical,digitalSignature");
  draft.extend(NID_ext_key_usage, "serverAuth,clientAuth");
  std::vector<std::string> names = hosts;
  for (auto& name : names) name = alternative_name(name);
  if (!names.empty()) draft.extend(NID_subject_alt_name, join(names, ","));

  const auto issuer = own(PEM_read_bio_X509(source(authority.certificate).get(), nullptr, nullptr, nullptr),
                          X509_free, "authority certificate");
  const auto key = own(PEM_read_bio_PrivateKey(source(authority.key).get(), nullptr, nullptr, nullptr),
                       EVP_PKEY_free, "authority key");
  return draft.signed_by(issuer.get(), key.get());
}

}  // namespace rayferry::pki
