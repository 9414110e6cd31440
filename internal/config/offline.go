package config

import (
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
)

// Unset starts the name that LoadOffline puts in the place of a variable that is not set.
const Unset = "tailrace_unset_"

// LoadOffline is Load for a machine that has no secrets. It opens no file that the configuration names, and accepts any
// value that depends on a variable that is not set. The result can be checked further, but not run.
func LoadOffline(flags *pflag.FlagSet, env Env) (*Config, error) {
	r, err := open(flags, env)
	if err != nil {
		return nil, err
	}
	r.offline = true
	return load(r, flags)
}

// standIn gives the text for an unset variable in n. The rest of a URL can be judged without its login.
func standIn(n *node, variable string, inLogin bool) string {
	n.unknown = n.unknown || !inLogin && n.kind == yaml.ScalarNode
	return Unset + strings.ToLower(variable)
}
