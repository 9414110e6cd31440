package statement

// Classify says what a statement may have done. It never fails.
func Classify(sql []byte, session Session) Statement {
	return Statement{Kind: Unknown}
}
