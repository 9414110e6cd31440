.PHONY: test-kafka

# All tests on Kafka, with those that need clusters of their own. They run one at a time, for the sake of memory.
test-kafka:
	$(GO_TEST) -tags clusters -v -timeout 40m -p 1 -parallel 1 -run 'Kafka|^TestMove' $(TESTFLAGS) ./queue ./integration
