package integration

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

// filmRentals has a link with a timestamp, a link with data of its own, a table that only looks like a link, and
// more reviews and fans than one document should hold.
var filmRentals = `
	CREATE TABLE language (language_id INT PRIMARY KEY, name VARCHAR(20));
	CREATE TABLE film (film_id INT PRIMARY KEY, title VARCHAR(20), original_language_id INT, FOREIGN KEY (original_language_id) REFERENCES language (language_id));
	CREATE TABLE actor (actor_id INT PRIMARY KEY, name VARCHAR(20));
	CREATE TABLE film_actor (actor_id INT, film_id INT, last_update TIMESTAMP DEFAULT CURRENT_TIMESTAMP, PRIMARY KEY (actor_id, film_id),
		FOREIGN KEY (actor_id) REFERENCES actor (actor_id), FOREIGN KEY (film_id) REFERENCES film (film_id));
	CREATE TABLE prizes (id INT PRIMARY KEY, name VARCHAR(20));
	CREATE TABLE nominations (film_id INT, prize_id INT, votes INT, PRIMARY KEY (film_id, prize_id),
		FOREIGN KEY (film_id) REFERENCES film (film_id), FOREIGN KEY (prize_id) REFERENCES prizes (id));
	CREATE TABLE store (store_id INT PRIMARY KEY);
	CREATE TABLE inventory (inventory_id INT PRIMARY KEY, film_id INT, store_id INT,
		FOREIGN KEY (film_id) REFERENCES film (film_id), FOREIGN KEY (store_id) REFERENCES store (store_id));
	CREATE TABLE rental (rental_id INT PRIMARY KEY, inventory_id INT, FOREIGN KEY (inventory_id) REFERENCES inventory (inventory_id));
	CREATE TABLE reviews (id INT PRIMARY KEY, film_id INT, FOREIGN KEY (film_id) REFERENCES film (film_id));
	CREATE TABLE fans (id INT PRIMARY KEY);
	CREATE TABLE likes (fan_id INT, film_id INT, FOREIGN KEY (fan_id) REFERENCES fans (id), FOREIGN KEY (film_id) REFERENCES film (film_id));
	CREATE TABLE posters (id INT PRIMARY KEY, film_id VARCHAR(20));
	INSERT INTO language VALUES (1, 'Welsh'); INSERT INTO film VALUES (2, 'Low Tide', 1); INSERT INTO actor VALUES (3, 'Ada'), (4, 'Bo');
	INSERT INTO film_actor (actor_id, film_id) VALUES (3, 2); INSERT INTO prizes VALUES (5, 'Gull'); INSERT INTO nominations VALUES (2, 5, 60);
	INSERT INTO store VALUES (6); INSERT INTO inventory VALUES (7, 2, 6); INSERT INTO reviews SELECT i, 2 FROM ` + harness.Sequence(250) + `;
	INSERT INTO fans SELECT id FROM reviews WHERE id <= 210; INSERT INTO likes SELECT id, 2 FROM fans`

var (
	foreignKeyClause = regexp.MustCompile(`,\s+FOREIGN KEY \(\w+\) REFERENCES \w+ \(\w+\)`)
	commentedEntry   = regexp.MustCompile(`(?m)^( +)# (\w+_count:|  \w+:)`)
)

func TestInitProposesTheRowsBehindLinks(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		tables  string
		guesses int
	}{
		"with foreign keys":    {filmRentals, 0},
		"without foreign keys": {foreignKeyClause.ReplaceAllString(filmRentals, ""), 7},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			database := servers.MySQL(t).NewDatabase(t)
			database.Exec(t, c.tables)
			p := harness.New(t, database)
			p.Env = []string{"MYSQL_PASSWORD=" + database.Password}
			prefix := p.Search.NewIndexName(t) + "_"
			initialize := []string{"init", "--source", database.URL(), "--target", p.Search.URL, "--prefix", prefix, "--listen", p.Listen()}
			p.Do(initialize...)
			p.Do("check")

			p.Do(append(initialize, "--force", "--tables", "film")...)
			written, err := os.ReadFile(filepath.Join(p.Dir, "tailrace.yaml"))
			require.NoError(t, err)
			harness.Mentions(t, string(written), "through: film_actor", "would hold 250", "#   aggregate: COUNT(*)")
			assert.Equal(t, c.guesses, strings.Count(string(written), "# a guess"), string(written))

			t.Log("the counts work once their comment signs are removed")
			p.WriteFile("tailrace.yaml", commentedEntry.ReplaceAllString(string(written), "$1$2"))
			p.Process = harness.Launch(t, p.Dir, p.Env, harness.Binary(t), "run")
			p.Wait()
			database.Exec(t, "INSERT INTO film_actor (actor_id, film_id) VALUES (4, 2); UPDATE prizes SET name = 'Tern'")
			p.Wait()
			requireSameJSON(t, string(p.Search.Do(t, http.MethodGet, "/"+prefix+"film/_source/2", "")), `{
				"film_id": 2, "title": "Low Tide", "original_language_id": 1, "original_language": {"language_id": 1, "name": "Welsh"},
				"actor": [{"actor_id": 3, "name": "Ada"}, {"actor_id": 4, "name": "Bo"}],
				"nominations": [{"film_id": 2, "prize_id": 5, "votes": 60, "prize": {"id": 5, "name": "Tern"}}],
				"inventory": [{"inventory_id": 7, "film_id": 2, "store_id": 6}], "reviews_count": 250, "fans_count": 210}`)
		})
	}
}
