# docs/contributing.md describes these targets.

VERSION   ?= 0.1.0
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
# private: an engine of the tests' own, with stand-in images. host: this machine's Docker, with the public images.
ENGINE    ?= private

WITH_ENGINE     = $(if $(filter host,$(ENGINE)),,deploy/testing/with-engine)
CONTAINER_TESTS = ^(TestRunsWithoutAFile|TestMySQLRestart|TestMySQLOverTLS|TestMySQLBySocketWithAPasswordFile|TestLeastPrivilegesOnTheEngine|TestFailoverToAReplica)$$
# Compiling Kubernetes' libraries is most of the operator's time in tests, and less if they are not optimized.
QUICK_KUBERNETES = '-gcflags=k8s.io/...=-N -l -dwarf=false' '-gcflags=sigs.k8s.io/...=-N -l -dwarf=false'

.PHONY: generate image operator-image dist test-deploy test-compose test-containers test-operator lint-deploy

# Carries the configuration's keys over to the chart and the operator.
generate:
	go test -count=1 ./deploy -update

image:
	docker build -f deploy/Dockerfile --build-arg VERSION=$(VERSION) -t tailrace:$(VERSION) .

operator-image:
	docker build -t tailrace-operator:$(VERSION) deploy/operator

dist:
	deploy/dist $(VERSION) $(PLATFORMS)

test-deploy: test-compose test-containers

test-compose:
	$(WITH_ENGINE) go test -count=1 -v -timeout 60m -tags deploy $(TESTFLAGS) ./deploy

test-containers:
	TAILRACE_TEST_MYSQL= TAILRACE_TEST_SEARCH= TAILRACE_TEST_DOCKER=only \
		$(WITH_ENGINE) $(GO_TEST) -v -timeout 30m -parallel 2 ./integration -run '$(CONTAINER_TESTS)'

test-operator:
	deploy/testing/with-kubernetes go run ./integration/servers/with -kafka \
		env GOGC=400 go -C deploy/operator test -count=1 -vet=off $(QUICK_KUBERNETES) $(TESTFLAGS) ./...

lint-deploy:
	golangci-lint run --build-tags deploy ./deploy
	cd deploy/operator && GOGC=400 GOFLAGS="$$(go env GOFLAGS) $(QUICK_KUBERNETES)" golangci-lint run ./...
