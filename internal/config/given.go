package config

import "github.com/spf13/pflag"

// Given gives the settings that flags and variables hold, by their dotted keys in a file. It reads no file.
func Given(flags *pflag.FlagSet, env Env) map[string]string {
	given := map[string]string{}
	for _, o := range pipelineOptions {
		if flag := flags.Lookup(o.flag); flag != nil && flag.Changed {
			given[o.key] = flag.Value.String()
		} else if text, _ := env(variable(o.flag)); text != "" {
			given[o.key] = text
		}
	}
	return given
}
