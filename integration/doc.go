// Package integration tests the built tailrace binary from outside, against real servers.
// docs/testing.md says how to run it and how to add a case.
package integration
