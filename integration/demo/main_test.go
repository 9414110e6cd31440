package main

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"tailrace/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestPrintedAddressesWorkUntilInterrupted(t *testing.T) {
	t.Parallel()
	binary := harness.Binary(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	printed, out := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		ended <- run(ctx, binary, out)
		_ = out.Close()
	}()
	var text string
	for lines := bufio.NewScanner(printed); !strings.Contains(text, "Ctrl-C"); text += lines.Text() + "\n" {
		if !lines.Scan() {
			t.Fatalf("the demo ended: %v\n%s", <-ended, text)
		}
	}
	addresses := regexp.MustCompile(`http://[^\s']+`).FindAllString(text, 2)
	for i, want := range [][]string{{"boots", `"country"`, `"stock"`, `"tags"`}, {"<html"}} {
		page, err := get(addresses[i])
		harness.Must(t, err)
		harness.Mentions(t, page, want...)
	}
	interrupt()
	<-ended
	for _, address := range addresses {
		if _, err := get(address); err == nil {
			t.Errorf("%s still answers", address)
		}
	}
}

func get(address string) (string, error) {
	response, err := http.Get(address)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	return string(page), err
}
