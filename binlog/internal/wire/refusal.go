package wire

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// Codes that go-mysql has no name for.
const (
	errMariaDBConnectionKilled = 1927
	errMariaDBStatementTimeout = 1969
	errQueryTimeout            = 3024
	errAccountLocked           = 3118
	errIdleTimeout             = 4031
)

// harmlessCodes are the errors whose messages hold only names and settings. Any other message may quote a row's value,
// or a key from the statement.
var harmlessCodes = []uint16{
	// Connections and resources.
	mysql.ER_CON_COUNT_ERROR, mysql.ER_TOO_MANY_USER_CONNECTIONS, mysql.ER_USER_LIMIT_REACHED, mysql.ER_SERVER_SHUTDOWN,
	mysql.ER_OUT_OF_RESOURCES, mysql.ER_OUT_OF_SORTMEMORY, mysql.ER_DISK_FULL, mysql.ER_RECORD_FILE_FULL, mysql.ER_UNKNOWN_COM_ERROR,
	mysql.ER_LOCK_WAIT_TIMEOUT, mysql.ER_LOCK_DEADLOCK, mysql.ER_QUERY_INTERRUPTED, mysql.ER_TOO_BIG_SELECT,
	errMariaDBConnectionKilled, errMariaDBStatementTimeout, errQueryTimeout, errIdleTimeout,
	// Privileges and settings.
	mysql.ER_ACCESS_DENIED_ERROR, mysql.ER_DBACCESS_DENIED_ERROR, mysql.ER_TABLEACCESS_DENIED_ERROR, mysql.ER_COLUMNACCESS_DENIED_ERROR,
	mysql.ER_PROCACCESS_DENIED_ERROR, mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR, mysql.ER_MUST_CHANGE_PASSWORD, errAccountLocked,
	mysql.ER_OPTION_PREVENTS_STATEMENT, mysql.ER_UNKNOWN_SYSTEM_VARIABLE, mysql.ER_NOT_SUPPORTED_YET,
	mysql.ER_NO_BINARY_LOGGING, mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG,
	// Definitions.
	mysql.ER_NO_DB_ERROR, mysql.ER_BAD_DB_ERROR, mysql.ER_NO_SUCH_TABLE, mysql.ER_UNKNOWN_TABLE, mysql.ER_BAD_FIELD_ERROR,
	mysql.ER_NON_UNIQ_ERROR, mysql.ER_SP_DOES_NOT_EXIST, mysql.ER_VIEW_INVALID, mysql.ER_TABLE_DEF_CHANGED,
	mysql.ER_CANT_AGGREGATE_2COLLATIONS, mysql.ER_CANT_AGGREGATE_3COLLATIONS, mysql.ER_CANT_AGGREGATE_NCOLLATIONS,
	mysql.ER_UNKNOWN_COLLATION, mysql.ER_COLLATION_CHARSET_MISMATCH,
}

// exhaustedCodes are the errors of a statement that needs more time, memory or disk than the server will give it.
var exhaustedCodes = []uint16{
	mysql.ER_OUT_OF_RESOURCES, mysql.ER_OUT_OF_SORTMEMORY, mysql.ER_DISK_FULL, mysql.ER_RECORD_FILE_FULL, mysql.ER_TOO_BIG_SELECT,
	mysql.ER_QUERY_INTERRUPTED, errMariaDBStatementTimeout, errQueryTimeout,
}

// IsExhausted reports whether the server has stopped a statement that a smaller one may get past.
func IsExhausted(err error) bool { return slices.Contains(exhaustedCodes, ErrorCode(err)) }

// MayDependOnRows reports whether the server has refused a statement with any error but those that are known to be about
// the server, the user or the tables' definitions. The errors that values can cause are too many to list.
func MayDependOnRows(err error) bool {
	code := ErrorCode(err)
	return code != 0 && !slices.Contains(harmlessCodes, code)
}

// A refusalError is an error from the server, with a text that may go into the log and onto open routes.
type refusalError struct {
	public *mysql.MyError
	full   string
}

var placeholder = regexp.MustCompile(`%[-.*0-9]*l*[a-zA-Z]`)

// redact replaces a message that may hold row data by the server's template for it, with the blanks left empty.
func redact(failure *mysql.MyError) error {
	refusal := &refusalError{public: failure, full: failure.Error()}
	if slices.Contains(harmlessCodes, failure.Code) {
		return refusal
	}
	failure.Message = "the message is left out, because it may quote a row"
	if template := mysql.MySQLErrName[failure.Code]; template != "" {
		failure.Message = placeholder.ReplaceAllString(template, "…")
	}
	return refusal
}

func (r *refusalError) Error() string { return r.public.Error() }
func (r *refusalError) Unwrap() error { return r.public }

// Fix says what an operator can do about the error.
func (r *refusalError) Fix() string {
	switch r.public.Code {
	case mysql.ER_DBACCESS_DENIED_ERROR, mysql.ER_TABLEACCESS_DENIED_ERROR, mysql.ER_COLUMNACCESS_DENIED_ERROR:
		return "let Tailrace's user read every column of that table, with GRANT SELECT ON database.table TO user"
	case mysql.ER_CANT_AGGREGATE_2COLLATIONS, mysql.ER_CANT_AGGREGATE_3COLLATIONS, mysql.ER_CANT_AGGREGATE_NCOLLATIONS:
		return "give the columns that the rule compares the same character set and collation, with ALTER TABLE ... MODIFY"
	case mysql.ER_BAD_FIELD_ERROR, mysql.ER_NO_SUCH_TABLE, mysql.ER_BAD_DB_ERROR:
		return "restore it in MySQL, or update the index's rule and run `tailrace reload`"
	case mysql.ER_LOCK_WAIT_TIMEOUT:
		return lockFix
	case errQueryTimeout, errMariaDBStatementTimeout, mysql.ER_TOO_BIG_SELECT:
		return "add an index on the joined columns, or raise the server's limit on a statement"
	case mysql.ER_CON_COUNT_ERROR, mysql.ER_TOO_MANY_USER_CONNECTIONS, mysql.ER_USER_LIMIT_REACHED:
		return "raise that limit in MySQL, or lower source.max_connections"
	}
	if slices.Contains(harmlessCodes, r.public.Code) {
		return ""
	}
	return "run the rule's fields, where and joins in MySQL to find the row that fails, and correct that row or the rule"
}

type revealedError struct {
	error
	text string
}

func (r revealedError) Error() string { return r.text }
func (r revealedError) Unwrap() error { return r.error }

// Reveal puts the server's whole message back into an error. The result may hold row data, unless the statement read
// no rows and held no keys.
func Reveal(err error) error {
	refusal, ok := errors.AsType[*refusalError](err)
	if !ok {
		return err
	}
	return revealedError{err, strings.Replace(err.Error(), refusal.Error(), refusal.full, 1)}
}
