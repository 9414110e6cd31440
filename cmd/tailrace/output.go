package main

import (
	"encoding/json"
	"os"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"

	"tailrace/internal/config"
)

// addJSONFlag gives --json to a command and its subcommands.
func addJSONFlag(command *cobra.Command) {
	command.PersistentFlags().Bool("json", false, "print JSON")
}

func wantsJSON(command *cobra.Command) bool {
	wanted, _ := command.Flags().GetBool("json")
	return wanted
}

// printJSON writes a value, indented, to standard output. A json.RawMessage keeps its digits and its order.
func printJSON(command *cobra.Command, value any) error {
	encoder := json.NewEncoder(command.OutOrStdout())
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// newLogger writes to standard error, unbuffered, so it needs no Sync.
func newLogger(command *cobra.Command, settings config.Log) (logger *zap.Logger, setLevel func(string)) {
	level := zap.NewAtomicLevel()
	setLevel = func(name string) { _ = level.UnmarshalText([]byte(name)) } // validated already
	setLevel(settings.Level)
	layout := zapcore.EncoderConfig{
		TimeKey: "time", LevelKey: "level", NameKey: "logger", MessageKey: "msg",
		EncodeTime:     zapcore.RFC3339NanoTimeEncoder,
		EncodeLevel:    zapcore.LowercaseLevelEncoder,
		EncodeDuration: zapcore.SecondsDurationEncoder,
	}
	out := command.ErrOrStderr()
	encoder := zapcore.NewJSONEncoder(layout)
	if settings.Format != "json" {
		layout.ConsoleSeparator = "  "
		layout.EncodeTime = zapcore.TimeEncoderOfLayout(time.DateTime + ".000")
		layout.EncodeLevel = zapcore.CapitalLevelEncoder
		layout.EncodeDuration = zapcore.StringDurationEncoder
		if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" {
			layout.EncodeLevel = zapcore.CapitalColorLevelEncoder
		}
		encoder = zapcore.NewConsoleEncoder(layout)
	}
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(out)), level)), setLevel
}
