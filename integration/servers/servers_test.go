package servers

import (
	"bufio"
	"database/sql"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func TestScratchUserReadsButCannotWrite(t *testing.T) {
	t.Parallel()
	database := MySQL(t).NewDatabase(t)
	database.Exec(t, "CREATE TABLE t (v VARCHAR(9)); INSERT INTO t VALUES ('🙂')")
	user, err := sql.Open("mysql", fmt.Sprintf("%s:%s@tcp(%s)/%s", database.User, database.Password, database.Server.Addr, database.Name))
	must(t, err)
	defer user.Close()
	var value string
	must(t, user.QueryRow("SELECT v FROM t").Scan(&value))
	if value != "🙂" {
		t.Errorf("read %q", value)
	}
	if _, err := user.Exec("DELETE FROM t"); err == nil {
		t.Error("the user may write")
	}
}

func TestScratchIndexesAreDeleted(t *testing.T) {
	t.Parallel()
	search := Search(t)
	var name string
	func() {
		scope := &cleanups{TB: t}
		name = search.NewIndexName(scope) + "-1"
		search.Do(t, http.MethodPut, "/"+name, "")
		scope.run()
	}()
	if status, _, err := search.Request(http.MethodGet, "/"+name, ""); status != http.StatusNotFound {
		t.Errorf("the index answers %d, %v", status, err)
	}
}

type cleanups struct {
	testing.TB
	run func()
}

func (c *cleanups) Cleanup(run func()) { c.run = run }

func TestServerDiesWithItsParent(t *testing.T) {
	t.Parallel()
	if os.Getenv("TAILRACE_TEST_AS_PARENT") != "" {
		fmt.Println(PrivateMySQL(t, MySQLOptions{}).Addr)
		time.Sleep(time.Minute)
		return
	}
	parent := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), "TAILRACE_TEST_AS_PARENT=1")
	output, err := parent.StdoutPipe()
	must(t, err)
	must(t, parent.Start())
	line, _ := bufio.NewReader(output).ReadString('\n')
	listening := func() bool {
		conn, err := net.Dial("tcp", strings.TrimSpace(line))
		return err == nil && conn.Close() == nil
	}
	wasListening := listening()
	must(t, parent.Process.Kill())
	_ = parent.Wait()
	if !wasListening {
		t.Fatalf("no server started: %s", line)
	}
	for deadline := time.Now().Add(time.Minute); listening(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the server outlived its parent")
		}
	}
}

func TestUnknownVersionListsTheKnownOnes(t *testing.T) {
	t.Parallel()
	_, err := StartMySQL(MySQLOptions{Source: "mysql-5"})
	if err == nil || !strings.Contains(err.Error(), "mariadb-10.11, mysql-5.7, mysql-8.0") {
		t.Errorf("got %v", err)
	}
}
