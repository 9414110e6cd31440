package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPatternsInSQLGetBackticks(t *testing.T) {
	for written, want := range map[string]string{
		"SELECT o.* FROM shop_*.orders o":               "SELECT o.* FROM `shop_*`.orders o",
		"SELECT 1 from t*.orders_* join items_*_old ON": "SELECT 1 from `t*`.`orders_*` join `items_*_old` ON",
	} {
		assert.Equal(t, want, quotePatterns(written))
	}
	for _, sql := range []string{
		"SUBSTRING(s FROM n*2)", "SUBSTRING(s FROM n*.5)", "SUBSTRING(s FROM n* 2)", "SUBSTRING(s FROM a*t.b)", "x = ' FROM shop_*.orders'", "SELECT * FROM `a_*`",
	} {
		assert.Equal(t, sql, quotePatterns(sql))
	}
}

func FuzzQuotePatterns(f *testing.F) {
	f.Add("SELECT 'FROM a_*' FROM shop_*.orders JOIN `x`.items_*")
	f.Fuzz(func(t *testing.T, sql string) {
		withoutBackticks := strings.NewReplacer("`", "")
		assert.Equal(t, withoutBackticks.Replace(sql), withoutBackticks.Replace(quotePatterns(sql)))
	})
}
