package document

import (
	"fmt"
	"strings"

	"tailrace/internal/schema"
	"tailrace/internal/sqltext"
)

// This file names the SQL of a rule that MySQL 5.7 lacks. The server only reports a syntax error, or a missing stored function.

var (
	laterFunctions = strings.Fields(`BIN_TO_UUID UUID_TO_BIN IS_UUID GROUPING JSON_OVERLAPS JSON_SCHEMA_VALID JSON_TABLE JSON_VALUE
		REGEXP_INSTR REGEXP_LIKE REGEXP_REPLACE REGEXP_SUBSTR ST_LATITUDE ST_LONGITUDE ST_SWAPXY ST_TRANSFORM`)
	// lateFunctions came with MySQL 5.7.22.
	lateFunctions = strings.Fields("JSON_ARRAYAGG JSON_OBJECTAGG JSON_MERGE_PATCH JSON_MERGE_PRESERVE JSON_PRETTY JSON_STORAGE_SIZE")
)

// explainMySQL57 rewords the refusal of a statement that uses the SQL of a later version.
func explainMySQL57(sql string, refusal error) error {
	isUnknown := unknownFunction.MatchString(refusal.Error())
	if !isUnknown && !strings.Contains(refusal.Error(), "ERROR 1064 ") { // a syntax error
		return refusal
	}
	const fix = "%w: %s needs MySQL %s or later. To fix it: write the rule without it, or upgrade the server"
	var late string
	var before, previous sqltext.Token
	lexer := sqltext.Lexer{SQL: []byte(sql)}
	for token := lexer.Scan(); token.Kind != sqltext.End; before, previous, token = previous, token, lexer.Scan() {
		if feature := laterFeature(before, previous, token); feature != "" {
			return fmt.Errorf(fix, schema.ErrRefused, feature, "8.0")
		} else if token.Is("(") && previous.IsAny(lateFunctions...) {
			late = previous.Keyword()
		}
	}
	if late != "" && isUnknown {
		return fmt.Errorf(fix, schema.ErrRefused, late, "5.7.22")
	}
	return refusal
}

// laterFeature names the feature of MySQL 8.0 that three tokens in a row show, or gives "".
func laterFeature(first, second, third sqltext.Token) string {
	switch {
	case third.Is("(") && second.IsAny(laterFunctions...):
		return second.Keyword()
	case second.Is("WITH") && third.Is("RECURSIVE"):
		return "WITH RECURSIVE"
	case first.Is("(") && second.Is("WITH"): // any other WITH has become a derived table
		return "a WITH that lists its columns"
	case second.Is(")") && third.Is("OVER"):
		return "a window function (OVER)"
	case second.Is("LATERAL") && third.Is("("):
		return "LATERAL"
	case second.Is("MEMBER") && third.Is("OF"):
		return "MEMBER OF"
	case first.Is("AS") && second.IsAny("DOUBLE", "FLOAT", "REAL", "YEAR") && third.Is(")"):
		return "CAST to " + second.Keyword()
	}
	return ""
}
