package main

import (
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"

	_ "github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"
)

const password = `p@ss/w:${rd} #1`

// A shop is a database on the tests' MySQL, with a user of the same name, which also starts the names of its indexes.
type shop struct {
	t                    *testing.T
	name, source, target string
	db                   *sql.DB
}

func newShop(t *testing.T) *shop {
	addr, name := os.Getenv("TAILRACE_TEST_MYSQL"), "shop_"+strings.ToLower(rand.Text()[:10])
	db, err := sql.Open("mysql", "root@tcp("+addr+")/?multiStatements=true")
	require.NoError(t, err)
	s := &shop{t: t, name: name, source: "mysql://" + name + "@" + addr + "/" + name, target: os.Getenv("TAILRACE_TEST_SEARCH"), db: db}
	s.exec(`CREATE DATABASE SHOP; CREATE USER SHOP IDENTIFIED BY '` + password + `';
		GRANT SELECT ON SHOP.* TO SHOP; GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO SHOP;
		CREATE TABLE SHOP.products (id INT PRIMARY KEY, title VARCHAR(40));
		INSERT INTO SHOP.products VALUES (1, 'boots'), (2, '${tent}')`)
	t.Cleanup(func() {
		defer db.Close()
		s.exec("DROP DATABASE SHOP; DROP USER SHOP")
		var indexes map[string]any
		s.search(http.MethodGet, "/"+name+"*/_alias", &indexes)
		for index := range indexes {
			s.search(http.MethodDelete, "/"+index, new(any))
		}
	})
	return s
}

// exec runs statements in which SHOP stands for the shop's name.
func (s *shop) exec(statements string) {
	s.t.Helper()
	_, err := s.db.Exec(strings.ReplaceAll(statements, "SHOP", s.name))
	require.NoError(s.t, err)
}

func (s *shop) search(method, path string, reply any) {
	s.t.Helper()
	request, err := http.NewRequest(method, s.target+path, nil)
	require.NoError(s.t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	require.Equal(s.t, http.StatusOK, response.StatusCode, path)
	require.NoError(s.t, json.NewDecoder(response.Body).Decode(reply))
}

// requireTitles waits on a pod, and checks all that a search finds in the shop's indexes.
func (s *shop) requireTitles(p *pod, want ...string) {
	s.t.Helper()
	p.wait()
	require.ElementsMatch(s.t, want, s.titles())
}

func (s *shop) titles() (titles []string) {
	s.t.Helper()
	var reply struct {
		Hits struct {
			Hits []struct {
				Source struct{ Title string } `json:"_source"`
			}
		}
	}
	s.search(http.MethodGet, "/"+s.name+"products/_search", &reply)
	for _, hit := range reply.Hits.Hits {
		titles = append(titles, hit.Source.Title)
	}
	return titles
}

// version is that of a document, which only a change or a copy raises.
func (s *shop) version(id string) int64 {
	s.t.Helper()
	var reply struct {
		Version int64 `json:"_version"`
	}
	s.search(http.MethodGet, "/"+s.name+"products/_doc/"+id, &reply)
	return reply.Version
}
