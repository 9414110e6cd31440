package binlog

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"

	"tailrace/binlog/internal/precondition"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/config"
	"tailrace/internal/pace"
	"tailrace/internal/schema"
	"tailrace/internal/stored"
	"tailrace/queue"
)

// A ProblemError is something about the server that its operator has to change.
type ProblemError struct {
	Cause, Fix string
}

func (p *ProblemError) Error() string { return p.Cause + ". To fix it: " + p.Fix }

const errSecureTransportRequired = 3159

func explainSignIn(err error, settings config.Source) error {
	switch code := wire.ErrorCode(err); code {
	case mysql.ER_ACCESS_DENIED_ERROR, mysql.ER_ACCESS_DENIED_NO_PASSWORD_ERROR, mysql.ER_HOST_NOT_PRIVILEGED, mysql.ER_PLUGIN_IS_NOT_LOADED:
		cause := fmt.Sprintf("MySQL at %s denied access to the user %q", settings.Address, settings.User)
		if code == mysql.ER_PLUGIN_IS_NOT_LOADED { // MySQL answers for an unknown user as if it had any one of the plugins
			cause += ", who does not exist, or whose authentication plugin is not loaded (caching_sha2_password always is)"
		}
		return &ProblemError{
			Cause: cause,
			Fix: fmt.Sprintf("correct the user and password in source.url (and source.tls, if the account requires it), or run: "+
				"CREATE USER %[1]s@'%%' IDENTIFIED BY '...'; GRANT SELECT ON %[2]s.* TO %[1]s@'%%'; "+
				"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %[1]s@'%%';", wire.QuoteText(settings.User), schema.Quote(cmp.Or(settings.Database, "DATABASE"))),
		}
	case errSecureTransportRequired:
		return &ProblemError{"MySQL accepts only TLS connections", "set source.tls, with `ca` if a private authority signed its certificate"}
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok || strings.Contains(err.Error(), "x509: ") {
		return &ProblemError{err.Error(), "set source.tls.ca to the authority that signed MySQL's certificate, and source.tls.server_name to a name in it"}
	}
	return err
}

func refusal(problem precondition.Problem) *ProblemError {
	return &ProblemError{problem.Cause, problem.Fix}
}

func missingGrant(ctx context.Context, conn *wire.Conn, grant string) *ProblemError {
	account, _ := conn.Account(ctx) // the message is of use without it
	return refusal(precondition.MissingGrant(account, grant))
}

// readFacts reads what the preconditions need, for a process that does not follow these tables yet.
func (d *Database) readFacts(ctx context.Context, conn *wire.Conn, patterns []schema.Name) (*precondition.Facts, error) {
	server, err := conn.Describe(ctx)
	if err != nil {
		return nil, err
	}
	facts, err := precondition.Read(ctx, conn, server)
	if err != nil {
		return nil, err
	}
	facts.TakesWrites = facts.LastTransactionIsOwn
	if facts.Head.Filtered() || len(facts.Channels) > 0 { // only filters make the tables matter
		facts.Tables, err = d.withParents(ctx, conn, patterns)
	}
	return facts, err
}

// withParents adds to tables and patterns the tables that match, and all whose changes cascade into those.
func (d *Database) withParents(ctx context.Context, conn *wire.Conn, patterns []schema.Name) ([]schema.Name, error) {
	var names []schema.Name
	for _, pattern := range patterns {
		names = union(names, []schema.Name{fold(conn.Server, pattern)})
	}
	for i := 0; i < len(names); i++ {
		if names[i].IsPattern() {
			matching, err := expand(ctx, conn, names[i])
			if err != nil {
				return nil, err
			}
			names = union(names, matching)
			continue
		}
		table, err := d.load(ctx, conn, names[i])
		if err != nil && wire.ErrorCode(err) == 0 { // the table's rule explains an error that the server sends
			return nil, err
		}
		names = union(names, cascadingParents(table))
	}
	return names, nil
}

// Await is AwaitFit for the database of the source's URL, and without stored state.
func (d *Database) Await(ctx context.Context, logger *zap.Logger) error {
	var tables []schema.Name
	if d.settings.Database != "" {
		tables = []schema.Name{{Database: d.settings.Database, Table: "*"}}
	}
	_, err := d.awaitPreconditions(ctx, tables, "", logger)
	return err
}

// AwaitFit waits until the server answers, and refuses with a *ProblemError one from which these tables and patterns
// cannot be followed. If changes bypass its binlog, that is noted in the log's state, and the next Source heals them.
func (d *Database) AwaitFit(ctx context.Context, log queue.Queue, tables []schema.Name, logger *zap.Logger) error {
	setup, err := loadSetup(ctx, log)
	if err != nil {
		return err
	}
	problems, refused := d.awaitPreconditions(ctx, tables, setup.Promoted, logger)
	setup.Compare = hiddenReason(problems)
	if setup.Compare == "" {
		return refused
	}
	if err := stored.Put(ctx, log, setupKey, setup); err != nil {
		return errors.Join(refused, err)
	}
	return errors.Join(refused, log.Commit(ctx))
}

// awaitPreconditions gives all that fail, and as its error the first that only an operator can mend.
// promoted is the id of a server that is known to be a replica no longer.
func (d *Database) awaitPreconditions(ctx context.Context, tables []schema.Name, promoted string, logger *zap.Logger) ([]precondition.Problem, error) {
	var facts *precondition.Facts
	var denied error
	err := pace.Retry(ctx, func() error {
		err := d.pool.With(ctx, func(conn *wire.Conn) (err error) {
			facts, err = d.readFacts(ctx, conn, tables)
			return err
		})
		if _, ok := errors.AsType[*ProblemError](err); ok {
			denied, err = err, nil
		}
		return err
	}, func(err error) { logger.Warn("waiting for MySQL", zap.Error(err)) })
	if err != nil || denied != nil {
		return nil, cmp.Or(err, denied)
	}
	facts.TakesWrites = facts.TakesWrites || promoted == facts.Server.ID
	problems := facts.Problems()
	for _, problem := range problems {
		if !problem.MayPass {
			return problems, refusal(problem)
		}
	}
	if facts.Head.Filtered() || facts.Receiving() { // on any other server there is nothing to warn of yet
		for _, warning := range facts.Warnings() {
			logger.Warn(refusal(warning).Error())
		}
	}
	return problems, nil
}
