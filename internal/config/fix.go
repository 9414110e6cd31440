package config

// Fix says what an operator can do about a rule that the database or the engine no longer fits.
func (*Error) Fix() string {
	return "undo what has changed, or correct the configuration and restart Tailrace"
}
