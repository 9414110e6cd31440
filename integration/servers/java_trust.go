package servers

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"os"

	"software.sslmate.com/src/go-pkcs12"
)

// writeTrustStore writes the certificate authorities that this machine trusts in Java's format, if it has them in a PEM
// bundle. conda-forge's Java brings a list of its own, which would not let Maven through a company's proxy.
func writeTrustStore(path string) (written bool, err error) {
	bundle := cmp.Or(os.Getenv("SSL_CERT_FILE"), "/etc/ssl/certs/ca-certificates.crt")
	if !exists(bundle) {
		return false, nil
	}
	text, err := os.ReadFile(bundle)
	if err != nil {
		return false, err
	}
	var authorities []*x509.Certificate
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if authority, err := x509.ParseCertificate(block.Bytes); err == nil {
			authorities = append(authorities, authority)
		}
	}
	store, err := pkcs12.Passwordless.EncodeTrustStore(authorities, "")
	if err != nil {
		return false, err
	}
	return true, os.WriteFile(path, store, 0o644)
}
