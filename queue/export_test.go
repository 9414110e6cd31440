package queue

import (
	"io"

	"tailrace/queue/internal/disk"
)

// OpenOn is Open on a simulated disk.
func OpenOn(files disk.FS, options Options) (*Broker, error) {
	options.Dir = "simulated"
	options, err := options.withDefaults()
	if err != nil {
		return nil, err
	}
	return open(options, files, io.NopCloser(nil))
}
