package servers

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Certificates are the PEM files of a private CA, and of a loopback server and a client that it signed.
type Certificates struct {
	CA                    string
	ServerCert, ServerKey string
	ClientCert, ClientKey string
}

func certificatesIn(dir string) *Certificates {
	in := func(name string) string { return filepath.Join(dir, name+".pem") }
	return &Certificates{in("ca"), in("server"), in("server-key"), in("client"), in("client-key")}
}

// NewCertificates makes a new CA and its certificates, in a folder that lasts as long as the test.
func NewCertificates(t testing.TB) *Certificates {
	t.Helper()
	files := certificatesIn(t.TempDir())
	ca := &x509.Certificate{Subject: pkix.Name{CommonName: "test CA"}, IsCA: true, KeyUsage: x509.KeyUsageCertSign}
	caKey := issue(t, ca, ca, nil, files.CA)
	server := &x509.Certificate{
		Subject: pkix.Name{CommonName: "localhost"}, DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	writeKey(t, files.ServerKey, issue(t, server, ca, caKey, files.ServerCert))
	client := &x509.Certificate{Subject: pkix.Name{CommonName: "tailrace"}}
	writeKey(t, files.ClientKey, issue(t, client, ca, caKey, files.ClientCert))
	return files
}

// issue writes a certificate for a new key, which signs it itself if signer is nil.
func issue(t testing.TB, subject, issuer *x509.Certificate, signer *ecdsa.PrivateKey, path string) *ecdsa.PrivateKey {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	if signer == nil {
		signer = key
	}
	subject.NotBefore, subject.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(48*time.Hour)
	subject.BasicConstraintsValid = true
	der, err := x509.CreateCertificate(rand.Reader, subject, issuer, &key.PublicKey, signer)
	must(t, err)
	must(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o644))
	return key
}

func writeKey(t testing.TB, path string, key *ecdsa.PrivateKey) {
	t.Helper()
	der, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	must(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), 0o600))
}
