# docs/testing.md describes these targets and their variables.

PACKAGES   ?= ./...
TESTFLAGS  ?=
BENCHFLAGS ?=
FUZZTIME   ?= 20s
RANDOM_FOR ?= 30m
SOAK_FOR   ?= 1h
SEEDS      ?= 1000
STEADY     ?= 1
# The costly tests that `make test` leaves out, so that CI ends within 30 minutes. `make test LEAVE_OUT=` runs them too.
LEAVE_OUT  ?= TestGroupReplication TestGalera \
	TestCases/MINIMAL/behind TestCases/FULL/live TestLargeCopyUnderWrites TestRowOverTheLimit TestKafkaKills \
	TestKafkaMigrationThereAndBack TestKafkaConnectionsDoNotGrow TestAnEngineThatComesBackWithOlderFiles \
	TestEmbedRandomWorkloadWithSemiSync TestACascadeCostsWhatItReaches
# The last release, which later builds must be able to upgrade from.
RELEASE    ?= 51aad2c
# Each pair is a source and a search engine. Between them they hold every version.
MATRIX     ?= mysql-8.4:elasticsearch-8 mysql-8.0:elasticsearch-7 mysql-5.7:elasticsearch-7 mysql-9.6:opensearch-3 mariadb-10.11:opensearch-2
# The packages whose tests depend on which servers they meet.
MATRIX_OF  ?= ./binlog/... ./integration ./integration/examples ./integration/generator ./integration/oracle ./integration/randomsql

space := $() $()

# The tests of the binary do not import its code, so Go's test cache cannot tell when they are stale.
GO_TEST = go run ./integration/servers/with go test -count=1

# golangci-lint's cache stores absolute paths, and reads those files again to apply exclusions. With one cache for several
# checkouts it would report excluded findings in a checkout that has since been deleted.
export GOLANGCI_LINT_CACHE ?= $(CURDIR)/bin/lint-cache

.PHONY: build test test-race test-large test-random test-sql test-examples sim sim-bugs soak bench matrix fuzz lint demo pin-release

build:
	CGO_ENABLED=0 go build -o bin/tailrace ./cmd/tailrace

test:
	TAILRACE_TEST_STEADY=$(STEADY) $(GO_TEST) -timeout 60m -skip '$(subst $(space),|,$(strip $(LEAVE_OUT)))' $(TESTFLAGS) $(PACKAGES)

test-race:
	TAILRACE_TEST_RACE=1 $(GO_TEST) -race -timeout 90m $(TESTFLAGS) $(PACKAGES)

test-large:
	TAILRACE_TEST_LARGE=1 $(GO_TEST) -v -timeout 3h -parallel 1 $(TESTFLAGS) ./integration \
		-run '^TestLarge|^TestManyReloads|^TestRowOverTheLimit|^TestCases$$/MINIMAL/live/over-4gib'

test-random:
	TAILRACE_TEST_RANDOM_FOR=$(RANDOM_FOR) $(GO_TEST) -v -timeout 0 $(TESTFLAGS) ./integration -run '^TestRandomChanges$$'

test-sql:
	$(GO_TEST) -v -timeout 0 ./integration/randomsql -run '^TestRandomRules$$' -for $(RANDOM_FOR) $(TESTFLAGS)

test-examples:
	$(GO_TEST) -v -timeout 1h -parallel 1 ./integration/examples -run '^TestOneRow' -documents 100000 $(TESTFLAGS)

sim:
	go test -count=1 -v -timeout 0 ./integration/sim -run '^TestSimulation$$' $(if $(SEED),-seed $(SEED),-seeds $(SEEDS)) $(TESTFLAGS)

sim-bugs:
	go test -count=1 -v -timeout 0 -tags bugs ./integration/sim -run '^TestPlantedBugsAreCaught$$' $(TESTFLAGS)

soak:
	TAILRACE_TEST_SOAK_FOR=$(SOAK_FOR) go test -count=1 -v -timeout 0 -tags soak $(TESTFLAGS) ./integration -run '^TestSoak$$'

bench: build
	go run ./integration/bench -release $(RELEASE) $(BENCHFLAGS) bin/tailrace

matrix:
	@failed=; for pair in $(MATRIX); do \
		TAILRACE_TEST_MYSQL= TAILRACE_TEST_SEARCH= TAILRACE_TEST_SOURCE=$${pair%:*} TAILRACE_TEST_ENGINE=$${pair#*:} \
			$(MAKE) --no-print-directory test LEAVE_OUT= PACKAGES='$(MATRIX_OF)' || failed="$$failed $$pair"; \
	done; \
	if [ -n "$$failed" ]; then echo "Failed on:$$failed"; exit 1; fi

# Go fuzzes one target at a time.
fuzz:
	@set -e; for dir in $$(go list -f '{{.Dir}}' $(PACKAGES)); do \
		for target in $$(grep -hos '^func Fuzz[A-Za-z0-9_]*' "$$dir"/*_test.go | cut -c6-); do \
			echo "$$target in $$dir"; \
			go test "$$dir" -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME); \
		done; \
	done

lint:
	@command -v golangci-lint >/dev/null || { echo "make lint needs golangci-lint 2 on PATH"; exit 1; }
	go vet $(PACKAGES)
	golangci-lint run $(PACKAGES)

demo: build
	@go build -o bin/demo ./integration/demo
	@exec bin/demo bin/tailrace

pin-release:
	integration/pin-release $(RELEASE)

-include deploy/*.mk
