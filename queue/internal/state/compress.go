package state

import "github.com/klauspost/compress/s2"

const (
	// compressFrom is the number of entries from which a map compresses new values. A smaller map would gain little.
	compressFrom = 2048
	// Values outside these sizes stay as they are.
	minCompressedBytes, maxCompressedBytes = 64, 8 << 10
	// renewAfter is how many values have to compress badly before the dictionary is renewed. Old entries keep their
	// dictionary alive, so this bounds what dictionaries add to each entry.
	renewAfter      = 256
	dictionaryBytes = 8 << 10
)

// A compressor shrinks values with a dictionary of earlier ones. A large state consists of values that are nearly the
// same, such as one error message for each of 100,000 documents, and each is too short to compress by itself.
type compressor struct {
	// encoder and decoder hold the same text. Entries refer to the decoder, which lacks the encoder's large hash table.
	encoder, decoder *s2.Dict
	text             []byte
	misses           int
	out              []byte
}

// compress gives the bytes to keep, which are valid until the next call, and their dictionary if they are compressed.
func (c *compressor) compress(value []byte) ([]byte, *s2.Dict) {
	if len(value) < minCompressedBytes || len(value) > maxCompressedBytes {
		return value, nil
	}
	if c.encoder == nil {
		c.renew(value)
	}
	c.out = c.encoder.Encode(c.out[:cap(c.out)], value) //nolint:staticcheck // S2 is frozen, but it has dictionaries, and none of this is stored
	if len(c.out) > len(value)/3 {
		c.misses++
	}
	if c.misses == renewAfter {
		c.renew(value)
		return value, nil
	}
	if len(c.out) >= len(value) {
		return value, nil
	}
	return c.out, c.decoder
}

// renew adds a value to the dictionary, in place of the oldest ones if it is full.
func (c *compressor) renew(value []byte) {
	c.text = append(c.text, value...)
	c.text = c.text[max(0, len(c.text)-dictionaryBytes):]
	c.encoder = s2.MakeDict(c.text, nil)
	c.decoder, c.misses = s2.NewDict(c.encoder.Bytes()), 0
}

// appendValue appends an entry's value in its original form.
func (e entry) appendValue(dst []byte) []byte {
	from := len(dst)
	dst = append(dst, e.text[e.keyBytes:]...)
	if e.dictionary == nil {
		return dst
	}
	value, err := e.dictionary.Decode(dst[len(dst):cap(dst)], dst[from:])
	if err != nil {
		panic("a value that was compressed in memory cannot be read: " + err.Error())
	}
	return append(dst[:from], value...)
}
