package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"tailrace/internal/config"
)

var constructors []func() *cobra.Command

// register adds a command to the root. Each command's file calls it: func init() { register(newStatusCommand) }.
func register(constructor func() *cobra.Command) { constructors = append(constructors, constructor) }

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "tailrace",
		Short: "Keep Elasticsearch or OpenSearch equal to MySQL or MariaDB",
		Long: `Tailrace keeps Elasticsearch or OpenSearch equal to MySQL or MariaDB, and reports how far behind search is and why.

  tailrace run --source mysql://user:password@host:3306/shop --target http://host:9200

Each flag has an environment variable: --data-dir is TAILRACE_DATA_DIR. Flags override variables, which override the file.
The exit status is 0 on success, 1 if the command failed or found a problem, and 2 for bad usage or configuration.`,
		Version:       currentBuild().Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("tailrace {{.Version}}\n")
	root.SetHelpFunc(printHelp)
	root.SetFlagErrorFunc(suggestFlag)
	config.AddCommonFlags(root.PersistentFlags())
	for _, constructor := range constructors {
		root.AddCommand(constructor())
	}
	return root
}

// prepare makes every command strict about its arguments, gives its flags their variables, and has it note when its own code starts.
func prepare(command *cobra.Command, started *bool) {
	if !command.Runnable() {
		// Left alone, cobra answers an unknown subcommand with the help and status 0.
		command.Args, command.RunE = cobra.ArbitraryArgs, helpOrUnknown
	} else if command.Args == nil {
		command.Args = noArguments
	}
	if run := command.RunE; run != nil {
		command.RunE = func(command *cobra.Command, args []string) error {
			*started = true
			if err := config.SetOwnFlags(command.Flags(), os.LookupEnv); err != nil {
				return err
			}
			return run(command, args)
		}
	}
	for _, child := range command.Commands() {
		prepare(child, started)
	}
}

// noArguments does not repeat the argument, which may be a URL with a password that lacks its flag.
func noArguments(command *cobra.Command, args []string) error {
	if len(args) > 0 {
		return usagef("%s takes flags, but no arguments", command.Name())
	}
	return nil
}

// argumentCount accepts from fewest to most arguments. Unlike cobra's own checks, it says what the arguments are.
func argumentCount(fewest, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		switch {
		case len(args) < fewest:
			return usagef("too few arguments; write %s", command.UseLine())
		case len(args) > most:
			return usagef("too many arguments; write %s", command.UseLine())
		}
		return nil
	}
}

func helpOrUnknown(group *cobra.Command, args []string) error {
	if len(args) == 0 {
		return group.Help()
	}
	var names []string
	for _, child := range group.Commands() {
		names = append(names, child.Name())
	}
	word, _, _ := strings.Cut(args[0], ":")
	return usagef("unknown command %q%s", word, config.Nearest(word, names))
}

func suggestFlag(command *cobra.Command, err error) error {
	if command.HasSubCommands() && command.Flags().NArg() > 0 {
		return helpOrUnknown(command, command.Flags().Args()) // the flag may be right for the command that was meant
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	var names []string
	command.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
	if letters := unknown.GetSpecifiedShortnames(); letters != "" {
		// Only the letter is repeated: mysql's -pSECRET is a habit.
		word, _, _ := strings.Cut(letters, "=")
		return fmt.Errorf("unknown flag -%s%s", unknown.GetSpecifiedName(), config.Nearest("--"+word, names))
	}
	word := "--" + unknown.GetSpecifiedName()
	return fmt.Errorf("unknown flag %s%s", word, config.Nearest(word, names))
}
