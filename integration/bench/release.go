//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// againstRelease races the binary against the last release. One run varies by far more than the 10% that is at stake,
// so each of the two runs several times, in turns, and the medians are compared.
func (b *bench) againstRelease(s sharedShop) {
	const runs, ours, theirs = 5, "this build", "the release"
	old := *b
	old.binary = b.buildRelease()
	r := b.raceOn(s, false)
	defer r.close()
	for run := range runs {
		released := old.newContender(theirs, true) // it has no spot checks to turn off
		command := old.configure(released.dir, r.shop.Database, r.sink.URL, fmt.Sprintf("indexes: {%s: {table: products}}", released.index))
		released.command = func(string) []string { return command }
		pair := []*contender{b.tailrace(ours, r.shop, r.sink, ""), released}
		if run%2 == 1 {
			slices.Reverse(pair)
		}
		r.enter(pair...)
	}
	all := r.copyAndDrain()
	all.print("Against the release " + b.release + ", acknowledged at once")
	for _, phase := range []string{"copy", "drain"} {
		atLeast("median "+phase+" against the release", all.medianRate(phase, ours), all.medianRate(phase, theirs), 0.9)
	}
}

// buildRelease needs a clone that has the release's commit.
func (b *bench) buildRelease() (binary string) {
	tree := must(os.MkdirTemp(b.dir, ""))
	archive, binary := filepath.Join(tree, "release.tar"), filepath.Join(tree, "tailrace")
	output(exec.Command("git", "archive", "--output", archive, b.release))
	output(exec.Command("tar", "-x", "-f", archive, "-C", tree))
	build := exec.Command("go", "build", "-C", tree, "-trimpath", "-o", binary, "./cmd/tailrace")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	output(build)
	return binary
}
