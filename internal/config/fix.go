package config

// Fix says what an operator can do about a rule that the database or the engine no longer fits.
func (*Error) Fix() string {
	return "create, grant or restore what the rule needs, and Tailrace goes on by itself; or correct the configuration and run `tailrace reload`"
}
