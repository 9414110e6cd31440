package database

import (
	"errors"
	"fmt"
	"sync"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"
)

// ErrUnsupported marks SQL that MySQL may well accept, and that is not modelled here.
var ErrUnsupported = errors.New("the in-memory MySQL does not support this")

// Unsupported returns an ErrUnsupported that names what is missing.
func Unsupported(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrUnsupported, fmt.Sprintf(format, args...))
}

// statementsPerGeneration bounds the cache, which holds two generations.
const statementsPerGeneration = 1024

// cache is shared by all servers of the process. A statement that is used once in a generation stays in it.
var cache = struct {
	sync.Mutex
	young, old map[string]ast.StmtNode
}{young: map[string]ast.StmtNode{}}

var parsers = sync.Pool{New: func() any { return parser.New() }}

// Parse returns the syntax tree of one statement. The tree is shared, so the caller must not change it.
func Parse(sql string) (ast.StmtNode, error) {
	cache.Lock()
	statement, isYoung := cache.young[sql]
	if !isYoung {
		statement = cache.old[sql]
	}
	cache.Unlock()
	if isYoung {
		return statement, nil
	}
	if statement == nil {
		p := parsers.Get().(*parser.Parser) //nolint:errcheck // the pool holds nothing else
		defer parsers.Put(p)
		var err error
		statement, err = p.ParseOneStmt(sql, "", "")
		if err != nil {
			return nil, Unsupported("syntax: %v", err)
		}
	}
	cache.Lock()
	defer cache.Unlock()
	if len(cache.young) >= statementsPerGeneration {
		cache.old, cache.young = cache.young, make(map[string]ast.StmtNode, statementsPerGeneration)
	}
	cache.young[sql] = statement
	return statement, nil
}
