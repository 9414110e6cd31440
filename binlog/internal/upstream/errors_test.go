package upstream

import (
	"io"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/internal/config"
)

func TestADeniedSignInSaysWhatToRun(t *testing.T) {
	err := explainSignIn(&mysql.MyError{Code: mysql.ER_ACCESS_DENIED_ERROR}, config.Source{User: "reader", Database: "shop"})
	var problem *ProblemError
	require.ErrorAs(t, err, &problem)
	assert.Contains(t, problem.Fix, "GRANT SELECT ON `shop`.*")
	assert.Equal(t, io.EOF, explainSignIn(io.EOF, config.Source{}), "an outage is not the operator's to fix")
}
