.PHONY: test-kafka

# All tests on Kafka, with those that need clusters of their own. They run one at a time, for the sake of memory.
test-kafka:
	TAILRACE_TEST_KAFKA_LONG=1 $(GO_TEST) -v -timeout 40m -p 1 -parallel 1 -run 'Kafka|^TestMove' $(TESTFLAGS) ./queue ./integration
