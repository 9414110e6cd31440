package catalog

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"

	"tailrace/internal/stored"
	"tailrace/queue"
)

// secretKey holds the Secret.
const secretKey = "seal"

// A Secret is the random text from which a pipeline derives the keys that seal parent references. It is not kept in the
// search engine, where whoever reads the documents could often read it too.
//
// It need not outlive the stored state. An index is sealed only once it carries this pipeline's stamp, and a pipeline
// that finds a stamp which is not its own writes each document again that was sealed under another secret.
type Secret string

// EnsureSecret gives the Secret. The first time it takes the configured one, or makes one up if that is empty.
// Call it before EnsurePipelineName. In the other order, a power cut could take the secret and leave the name, and
// nothing would show that the documents need sealing again.
func EnsureSecret(ctx context.Context, log queue.Queue, configured string) (Secret, error) {
	secrets, err := stored.Load[Secret](ctx, log, secretKey)
	if err != nil || secrets[""] != "" {
		return secrets[""], err
	}
	secret := Secret(cmp.Or(configured, rand.Text()))
	return secret, stored.Put(ctx, log, secretKey, secret)
}

// KeyOf gives the key that seals the references in a physical index.
func (s Secret) KeyOf(physicalName string) []byte {
	mac := hmac.New(sha256.New, []byte(s))
	mac.Write([]byte(physicalName))
	return mac.Sum(nil)
}

// ShareKeys hands the writers the key of each active physical index that has been stamped.
func (e *Entry) ShareKeys(secret Secret) {
	for _, p := range []*PhysicalIndex{&e.Live, e.Next} {
		if p != nil && p.Stamp.Term > 0 {
			p.SealKey = secret.KeyOf(p.Name)
		}
	}
}
