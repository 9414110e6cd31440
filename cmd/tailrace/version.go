package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set for a release: go build -ldflags "-X main.version=v1.2.3".
var version string

type buildInfo struct {
	Version  string `json:"version"`
	Commit   string `json:"commit,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func currentBuild() buildInfo {
	build := buildInfo{Version: version, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		build.Version = cmp.Or(version, info.Main.Version)
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				build.Commit = setting.Value
			}
		}
	}
	build.Version = cmp.Or(build.Version, "(devel)")
	return build
}

func init() { register(newVersionCommand) }

func newVersionCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		RunE: func(command *cobra.Command, _ []string) error {
			build := currentBuild()
			if wantsJSON(command) {
				return printJSON(command, build)
			}
			_, err := fmt.Fprintf(command.OutOrStdout(), "tailrace %s (%s, %s)\n", build.Version, build.Go, build.Platform)
			return err
		},
	}
	addJSONFlag(command)
	return command
}
