package upstream

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tailrace/binlog/internal/precondition"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/config"
	"tailrace/internal/schema"
)

// A ProblemError is something about the server that its operator has to change.
type ProblemError struct {
	Cause, Fix string
}

func (p *ProblemError) Error() string { return p.Cause + ". To fix it: " + p.Fix }

// Refusal turns a precondition that fails into an error.
func Refusal(problem precondition.Problem) *ProblemError {
	return &ProblemError{problem.Cause, problem.Fix}
}

const errSecureTransportRequired = 3159

func explainSignIn(err error, settings config.Source) error {
	if old, ok := errors.AsType[*wire.TooOldError](err); ok {
		return &ProblemError{old.Error(), "upgrade the server, or point source.url at a replica of it that runs a later version"}
	}
	switch code := wire.ErrorCode(err); code {
	case mysql.ER_ACCESS_DENIED_ERROR, mysql.ER_ACCESS_DENIED_NO_PASSWORD_ERROR, mysql.ER_HOST_NOT_PRIVILEGED, mysql.ER_PLUGIN_IS_NOT_LOADED:
		cause := fmt.Sprintf("MySQL at %s denied access to the user %q", settings.Address, settings.User)
		if settings.AWS != nil {
			return &ProblemError{cause + ", who signed in with an IAM token", iamFix(settings.User)}
		}
		if code == mysql.ER_PLUGIN_IS_NOT_LOADED { // MySQL answers for an unknown user as if it had any one of the plugins
			cause += ", who does not exist, or whose authentication plugin is not loaded (caching_sha2_password always is)"
		}
		return &ProblemError{
			Cause: cause,
			Fix: fmt.Sprintf("correct the user, or the password in %[3]s (and source.tls, if the account requires it), or run: "+
				"CREATE USER %[1]s@'%%' IDENTIFIED BY '...'; GRANT SELECT ON %[2]s.* TO %[1]s@'%%'; "+
				"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %[1]s@'%%';", wire.QuoteText(settings.User), schema.Quote(cmp.Or(settings.Database, "DATABASE")),
				cmp.Or(settings.Password.Setting(), "source.url")),
		}
	case errSecureTransportRequired:
		return &ProblemError{"MySQL accepts only TLS connections", "set source.tls, with `ca` if a private authority signed its certificate"}
	}
	return explainHandshake(err, settings)
}

// explainHandshake explains the failures of signing in that are the client's decision.
func explainHandshake(err error, settings config.Source) error {
	const (
		trust   = "set source.tls.ca to the authority that signed MySQL's certificate"
		anyName = "set source.tls.verify to ca, or end the URL with ?ssl-mode=VERIFY_CA, which verifies the authority alone"
	)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, wire.ErrClearPassword):
		return &ProblemError{err.Error() + ", so the password was not sent", "set source.tls, or connect through source.socket"}
	case errors.Is(err, wire.ErrCertificateName) && settings.TLS.Get().RootCAs != nil:
		return &ProblemError{err.Error(), anyName + ", or set source.tls.server_name to a name in the certificate"}
	case errors.Is(err, wire.ErrCertificateName):
		return &ProblemError{err.Error(), "set source.tls.server_name to a name in the certificate, or " + trust + " and " + anyName}
	case untrusted && settings.AuthorityOnly:
		return &ProblemError{err.Error(), trust}
	case untrusted || strings.Contains(err.Error(), "x509: "):
		return &ProblemError{err.Error(), trust + ", and source.tls.server_name to a name in it"}
	case strings.Contains(err.Error(), "does not support TLS"):
		return &ProblemError{"MySQL does not offer TLS, which the configuration requires",
			"give MySQL a certificate with ssl_cert and ssl_key, or remove source.tls and any TLS parameter of source.url"}
	case strings.Contains(err.Error(), "auth plugin 'dialog' is not supported"):
		return &ProblemError{"MariaDB asks for a PAM dialog, which Tailrace cannot hold", "set pam_use_cleartext_plugin=ON in MariaDB, and source.tls"}
	}
	return err
}

// UnlessUnreadable drops the error of a table that is missing or that the user may not read. Asking again would not help.
func UnlessUnreadable(err error) error {
	code := wire.ErrorCode(err)
	if wire.IsDenied(err) || code == mysql.ER_NO_SUCH_TABLE || code == mysql.ER_BAD_DB_ERROR {
		return nil
	}
	return err
}

// IsIndescribable reports whether Conn.Load has failed because the user may read only some columns of the table, or
// because a view is broken.
func IsIndescribable(err error) bool {
	code := wire.ErrorCode(err)
	return code == mysql.ER_TABLEACCESS_DENIED_ERROR || code == mysql.ER_COLUMNACCESS_DENIED_ERROR || code == mysql.ER_VIEW_INVALID
}

// IsSchemaMismatch reports whether a query named a column, a table or a database that the server no longer has.
func IsSchemaMismatch(err error) bool {
	code := wire.ErrorCode(err)
	return code == mysql.ER_BAD_FIELD_ERROR || code == mysql.ER_NO_SUCH_TABLE || code == mysql.ER_BAD_DB_ERROR
}
