package servers

import (
	"errors"
	"sync"
)

// Pair returns the shared MySQL and search engine, and starts the two side by side if they are not running.
func Pair() (*MySQLServer, *SearchServer, error) {
	var starting sync.WaitGroup
	starting.Go(func() { _, _ = sharedSearch() })
	source, sourceErr := sharedMySQL()
	starting.Wait()
	search, searchErr := sharedSearch()
	if sourceErr != nil && errors.Is(searchErr, errNoInstaller) {
		searchErr = nil // one line is enough for one cause
	}
	return source, search, errors.Join(sourceErr, searchErr)
}
