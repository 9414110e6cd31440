package wire

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAccessedDatabases(t *testing.T) {
	const earlier = "\x06\x03std" + "\x04\xff\x00\xff\x00\xff\x00" + "\x05\x03UTC" + "\x0b\x04root\x01%"
	for name, c := range map[string]struct {
		status string
		want   []string
	}{
		"two":                       {earlier + "\x0c\x02crm\x00shop\x00" + "\x12\xff\x00", []string{"crm", "shop"}},
		"no list":                   {earlier, nil},
		"too many to list":          {earlier + "\x0c\xfe", nil},
		"a name is cut short":       {"\x0c\x02crm\x00sh", nil},
		"a variable is cut short":   {"\x0b\x09root", nil},
		"after an unknown variable": {"\x80\x0c\x01crm\x00", nil},
	} {
		query := Query{status: []byte(c.status)}
		assert.Equal(t, c.want, query.AccessedDatabases(), name)
	}
}
