package sqltext

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// changeable lists the functions that give another result for the same row.
var changeable = strings.Fields(`now sysdate curdate curtime rand uuid uuid_short random_bytes user session_user system_user database schema
	connection_id last_insert_id row_count found_rows version sleep benchmark get_lock release_lock is_free_lock is_used_lock load_file nextval lastval
	current_role setval rownum sys_guid uuid_v4 uuid_v7 master_pos_wait source_pos_wait master_gtid_wait`)

var changeableKeywords = strings.Fields(`current_timestamp current_date current_time localtime localtimestamp
	utc_timestamp utc_date utc_time current_user`)

// IsChangeableKeyword reports whether a word gives a changing result even without parentheses after it.
func IsChangeableKeyword(word string) bool {
	return slices.Contains(changeableKeywords, strings.ToLower(word))
}

// IsRepeatable reports whether a call of a built-in function always gives the same result for the same row.
func IsRepeatable(function string, hasArguments bool) bool {
	function = strings.ToLower(function)
	return !slices.Contains(changeable, function) && !IsChangeableKeyword(function) && (function != "unix_timestamp" || hasArguments)
}

// NotRepeatable says why a rule may not call such a function.
func NotRepeatable(function string) error {
	return fmt.Errorf("%s changes while the row does not, and nothing would update the document: index the column, and compare in the search",
		strings.ToUpper(function))
}

// These say why a rule may not use a variable or a stored function.
var (
	ErrVariable       = errors.New("a variable can change while the row does not: write its value")
	ErrStoredFunction = errors.New("a stored function may read other rows, or be replaced, while the row stays the same: write out its expression")
)
