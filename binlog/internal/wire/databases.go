package wire

import "bytes"

// The codes of the status variables that a query event may have before its list of databases.
const (
	statusAutoIncrement   = 3
	statusCharsets        = 4
	statusTimeZone        = 5
	statusCatalog         = 6
	statusLocale          = 7
	statusDatabaseCharset = 8
	statusUpdatedTables   = 9
	statusWrittenBytes    = 10
	statusInvoker         = 11
	statusDatabases       = 12
)

// AccessedDatabases returns the databases of all tables that the statement opened, including those behind its triggers,
// views and stored functions. MySQL logs them for parallel replicas. The result is nil if they are not known: on
// MariaDB, for more than 16 databases, and if one of the tables is the parent of a foreign key.
func (q *Query) AccessedDatabases() []string {
	for status := q.status; len(status) > 0; {
		code, value := status[0], status[1:]
		if code == statusDatabases {
			return parseDatabases(value)
		}
		status = skipStatusValue(code, value)
	}
	return nil
}

// skipStatusValue returns what follows a variable's value, or nil if the variable is unknown or cut short.
func skipStatusValue(code byte, status []byte) []byte {
	switch code {
	case statusLocale, statusDatabaseCharset:
		return skipBytes(status, 2)
	case statusAutoIncrement, statusWrittenBytes:
		return skipBytes(status, 4)
	case statusCharsets:
		return skipBytes(status, 6)
	case statusUpdatedTables:
		return skipBytes(status, 8)
	case statusTimeZone, statusCatalog:
		return skipShortText(status)
	case statusInvoker: // a user and a host
		return skipShortText(skipShortText(status))
	}
	return nil
}

func skipBytes(data []byte, count int) []byte { return data[min(count, len(data)):] }

// skipShortText skips a text that starts with its length in one byte.
func skipShortText(data []byte) []byte {
	if len(data) == 0 {
		return nil
	}
	return skipBytes(data, 1+int(data[0]))
}

// parseDatabases reads a count, and that many names which each end in a zero byte.
func parseDatabases(value []byte) (names []string) {
	const maxDatabases = 16 // a higher count stands for "unknown"
	if len(value) == 0 || value[0] > maxDatabases {
		return nil
	}
	rest := value[1:]
	for range value[0] {
		name, after, found := bytes.Cut(rest, []byte{0})
		if !found {
			return nil
		}
		names, rest = append(names, string(name)), after
	}
	return names
}
