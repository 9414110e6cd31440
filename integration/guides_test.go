package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.yaml.in/yaml/v3"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

// followGuide does what the examples under a heading of changing.md say, with index in the place of products. It checks
// each action that a comment there promises.
func followGuide(t *testing.T, p *harness.Pipeline, index, heading string) {
	t.Helper()
	for _, block := range documented(t, "changing.md", heading) {
		switch block.language {
		case "yaml":
			var file struct{ Indexes map[string]any }
			harness.Must(t, yaml.Unmarshal([]byte(block.text), &file))
			p.Set("indexes."+index, file.Indexes["products"])
			p.WriteConfig()
		case "sql":
			if p.Database.Server.IsMySQL57() {
				block.text = strings.Replace(block.text, "RENAME COLUMN title TO name", "CHANGE title name VARCHAR(40)", 1)
			}
			p.Database.Exec(t, block.text)
		default:
			for line := range strings.Lines(block.text) {
				command, comment, _ := strings.Cut(strings.Replace(line, " products", " "+index, 1), "#")
				switch words := strings.Fields(command); {
				case words[0] == "export": // the caller gives the variables its own values
				case words[1] == "plan":
					plan, _ := planOf(t, p)
					assert.Contains(t, comment, "says "+plan.Indexes[0].Action, plan.Indexes[0].Reason)
				case words[1] == "run":
					p.Start()
				default:
					p.Do(words[1:]...)
				}
			}
		}
	}
}

func TestGuidesToChangingAPipeline(t *testing.T) {
	t.Parallel()
	newShop := func(title string) *servers.Database {
		database := servers.MySQL(t).NewDatabase(t)
		database.Exec(t, "CREATE TABLE products (id INT PRIMARY KEY, title VARCHAR(40)); INSERT INTO products VALUES (1, '"+title+"')")
		return database
	}
	p := harness.New(t, newShop("boots"))
	index := p.AddIndex("{table: products}")
	found := func(index, word string) int { return p.Count(index, fmt.Sprintf(`{"match": {"title": %q}}`, word)) }
	p.Start()
	p.Wait()

	t.Log("the column is renamed, and the field stays")
	followGuide(t, p, index, "Renaming a column safely")
	p.Database.Exec(t, "INSERT INTO products (id, name) VALUES (2, 'tent')")
	p.Wait()
	assert.Equal(t, []int{1, 1}, []int{found(index, "boots"), found(index, "tent")})
	assert.NotContains(t, p.Log(), "stalled")
	p.Database.Exec(t, "ALTER TABLE products CHANGE name title VARCHAR(40)")

	t.Log("staging, first without its prefix")
	staging, prefix := p.Twin(), p.Search.NewIndexName(t)+"_"
	staging.Set("listen", p.Listen())
	staging.Set("data_dir", p.DataDir())
	listen, err := servers.FreeAddr()
	harness.Must(t, err)
	own := map[string]string{"TAILRACE_SOURCE": newShop("kayak").URL(), "TAILRACE_LISTEN": listen, "TAILRACE_PREFIX": prefix}
	var withoutPrefix []string
	for _, variable := range strings.Fields(strings.ReplaceAll(documented(t, "changing.md", "Staging beside production")[0].text, "export ", "")) {
		if name, _, _ := strings.Cut(variable, "="); own[name] != "" {
			variable = name + "=" + own[name]
		}
		if !strings.HasPrefix(variable, "TAILRACE_PREFIX") {
			withoutPrefix = append(withoutPrefix, variable)
		}
	}
	staging.Env = withoutPrefix
	refused := staging.Standalone("plan")
	assert.Equal(t, 1, refused.Code)
	assert.Contains(t, refused.Stdout, p.Database.Name)
	staging.Env = append(staging.Env, "TAILRACE_PREFIX="+prefix)
	followGuide(t, staging, index, "Staging beside production")
	staging.Wait()
	assert.Equal(t, []int{1, 0, 1}, []int{found(prefix+index, "kayak"), found(index, "kayak"), found(index, "boots")})

	t.Log("synonyms")
	const probe = `{"text": "a", "tokenizer": "standard", "filter": [{"type": "synonym", "synonyms": ["a, b"]}]}`
	if _, err := p.Search.Call(http.MethodPost, "/_analyze", probe); err != nil {
		t.Logf("that guide is left out, because this build of the engine has no synonym filter: %v", err)
		return
	}
	assert.Zero(t, found(index, "footwear"))
	followGuide(t, p, index, "Changing synonyms")
	assert.Equal(t, 1, found(index, "footwear"))
	assert.Len(t, indexesBehind(t, p, index), 1)
}
