package awslogin

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRegionOf(t *testing.T) {
	t.Parallel()
	for host, want := range map[string]string{
		"shop.c9akciq32.eu-west-1.rds.amazonaws.com":                 "eu-west-1",
		"us-east-1.cluster-ro-c9ak.us-gov-west-1.RDS.amazonaws.com.": "us-gov-west-1",
		"shop.c9akciq32.rds.cn-north-1.amazonaws.com.cn":             "cn-north-1",
		"b-1.shop.abc123.c2.kafka.ap-southeast-2.amazonaws.com":      "ap-southeast-2",
		"db.eu-west-1.example.com":                                   "",
		"127.0.0.1":                                                  "",
	} {
		assert.Equal(t, want, RegionOf(host), host)
	}
}
