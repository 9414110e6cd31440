package servers

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// Flavor is a family of servers.
type Flavor string

// The families that tests run against.
const (
	FlavorMySQL         Flavor = "mysql"
	FlavorMariaDB       Flavor = "mariadb"
	FlavorElasticsearch Flavor = "elasticsearch"
	FlavorOpenSearch    Flavor = "opensearch"
)

// A release is one version of a server, as an image and as a native package.
type release struct {
	flavor  Flavor
	version string
	image   string
}

func (r release) String() string { return string(r.flavor) + "-" + r.version }

func (r release) isMySQL57() bool { return r.flavor == FlavorMySQL && r.version == "5.7" }

var sources = map[string]release{
	"mysql-5.7":     {FlavorMySQL, "5.7", "mysql:5.7"},
	"mysql-8.0":     {FlavorMySQL, "8.0", "mysql:8.0"},
	"mysql-8.4":     {FlavorMySQL, "8.4", "mysql:8.4"},
	"mysql-9.6":     {FlavorMySQL, "9.6", "mysql:9.6"},
	"mariadb-10.11": {FlavorMariaDB, "10.11", "mariadb:10.11"},
}

var engines = map[string]release{
	"elasticsearch-7": {FlavorElasticsearch, "7.17.29", "elasticsearch:7.17.28"}, // Docker Hub has no later image
	"elasticsearch-8": {FlavorElasticsearch, "8.19.21", "elasticsearch:8.19.21"},
	"opensearch-2":    {FlavorOpenSearch, "2.19.1", "opensearchproject/opensearch:2.19.1"},
	"opensearch-3":    {FlavorOpenSearch, "3.5.0", "opensearchproject/opensearch:3.5.0"},
}

func chooseSource(name string) (release, error) {
	return choose(sources, cmp.Or(name, os.Getenv(EnvSource), "mysql-8.4"))
}

func chooseEngine(name string) (release, error) {
	return choose(engines, cmp.Or(name, os.Getenv(EnvEngine), "elasticsearch-8"))
}

func choose(known map[string]release, name string) (release, error) {
	chosen, ok := known[name]
	if !ok {
		names := slices.Sorted(maps.Keys(known))
		return release{}, fmt.Errorf("unknown server %q: choose one of %s", name, strings.Join(names, ", "))
	}
	return chosen, nil
}
