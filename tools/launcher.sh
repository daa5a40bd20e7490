#!/bin/sh
# bin/fulmar of a package. It tells the bundled libraries where their data is, and becomes the binary.
set -eu
self=$(readlink -f "$0")
root=${self%/bin/*}

# The system's authorities come first, since they get its updates and its owner's additions.
if [ -z "${SSL_CERT_FILE:-}" ]; then
  for SSL_CERT_FILE in /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt "$root/share/fulmar/cacert.pem"; do
    [ -r "$SSL_CERT_FILE" ] && break
  done
fi
export SSL_CERT_FILE SASL_PATH="${SASL_PATH:-$root/lib/fulmar/sasl2}"
export TERMINFO_DIRS="$root/share/fulmar/terminfo:${TERMINFO_DIRS:-}"
exec "$root/lib/fulmar/fulmar" "$@"
