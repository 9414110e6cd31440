package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"tailrace/internal/config"
)

// A flagGroup is one heading in the help. It holds the flags that stand for its configuration keys.
// A key such as "source" also covers the keys below it, such as "source.url".
type flagGroup struct {
	title string
	keys  []string
}

// ownFlags is the heading of the flags that stand for no key, such as --role.
const ownFlags = "Flags"

// flagGroups is in the order of the help. A flag goes into the first group that covers its key.
var flagGroups = []flagGroup{
	{title: ownFlags},
	{"Configuration", []string{config.FileKey, "tables", "prefix"}},
	{"MySQL", []string{"source"}},
	{"Search engine", []string{"target"}},
	{"Tailrace's HTTP API", []string{"url", "ca", "listen", "tls", "token", "token_file"}},
	{"Queue", []string{"data_dir", "queue"}},
	{"Consumers", []string{"consumer"}},
	{"Comparing with MySQL", []string{"verify", "spot_check", "seal_secret", "seal_secret_file"}},
	{"Alerts", []string{"alerts"}},
	{"Logging", []string{"log"}},
}

// serverKeys are the settings of a command that connects to MySQL and to the search engine by itself.
var serverKeys = []string{
	config.FileKey, "tables", "prefix", "target",
	"source.url", "source.socket", "source.database", "source.user", "source.password", "source.password_file", "source.aws", "source.tls",
}

const (
	usedKeysAnnotation = "tailrace-used-keys"
	everyKey           = "*"
)

// usesSettings names the configuration keys whose flags appear in the help of a command and of its subcommands.
// The command still accepts the others.
func usesSettings(command *cobra.Command, keys ...string) {
	if command.Annotations == nil {
		command.Annotations = map[string]string{}
	}
	command.Annotations[usedKeysAnnotation] = strings.Join(keys, " ")
}

func usedKeys(command *cobra.Command) []string {
	for ; command != nil; command = command.Parent() {
		if keys := command.Annotations[usedKeysAnnotation]; keys != "" {
			return strings.Fields(keys)
		}
	}
	return nil
}

func covers(keys []string, key string) bool {
	return slices.ContainsFunc(keys, func(k string) bool { return k == everyKey || k == key || strings.HasPrefix(key, k+".") })
}

func groupTitle(key string) string {
	for _, group := range flagGroups {
		if covers(group.keys, key) {
			return group.title
		}
	}
	return ownFlags
}

// usedFlags returns the flags that a command uses, by the title of their group.
func usedFlags(command *cobra.Command) map[string]*pflag.FlagSet {
	used := map[string]*pflag.FlagSet{}
	for _, group := range flagGroups {
		used[group.title] = pflag.NewFlagSet(group.title, pflag.ContinueOnError)
	}
	keys := usedKeys(command)
	place := func(flag *pflag.Flag) {
		key := config.KeyOf(flag)
		if key == "" || covers(keys, key) {
			used[groupTitle(key)].AddFlag(flag)
		}
	}
	command.LocalFlags().VisitAll(place)
	command.InheritedFlags().VisitAll(place)
	return used
}

// usageText is the part of the help that follows a command's description.
func usageText(command *cobra.Command) string {
	var text strings.Builder
	section := func(title, body string) {
		if body != "" {
			text.WriteString("\n" + title + ":\n" + body)
		}
	}
	line := command.UseLine()
	if command.HasAvailableSubCommands() {
		line = command.CommandPath() + " [command] [flags]"
	}
	text.WriteString("Usage:\n  " + line + "\n")
	if command.HasExample() {
		section("Examples", command.Example+"\n")
	}
	section("Commands", commandList(command))
	used := usedFlags(command)
	for _, group := range flagGroups {
		section(group.title, used[group.title].FlagUsages())
	}
	if command.HasAvailableSubCommands() {
		text.WriteString("\nRun '" + command.CommandPath() + " [command] --help' for more about a command.\n")
	}
	return text.String()
}

func commandList(parent *cobra.Command) (list string) {
	for _, child := range parent.Commands() {
		if child.IsAvailableCommand() || child.Name() == "help" {
			list += fmt.Sprintf("  %-*s %s\n", child.NamePadding(), child.Name(), child.Short)
		}
	}
	return list
}

func printHelp(command *cobra.Command, _ []string) {
	description := strings.TrimSpace(cmp.Or(command.Long, command.Short))
	// Cobra gives a help function no way to report an error.
	_, _ = io.WriteString(command.OutOrStdout(), description+"\n\n"+usageText(command))
}
