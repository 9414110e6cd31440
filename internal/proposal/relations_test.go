package proposal

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"tailrace/internal/schema"
)

// tablesOf reads "name: key column column/collation; ...". A + joins the columns of a composite key. A column with a
// collation is text, and any other an integer.
func tablesOf(text string) (tables []*schema.Table) {
	for definition := range strings.SplitSeq(text, "; ") {
		name, columns, _ := strings.Cut(definition, ": ")
		table := &schema.Table{Name: schema.Name{Table: name}}
		for _, word := range strings.Fields(strings.ReplaceAll(columns, "+", " ")) {
			column := schema.Column{Kind: schema.Integer}
			column.Name, column.Collation, _ = strings.Cut(word, "/")
			if column.Collation != "" {
				column.Kind = schema.Text
			}
			table.Columns = append(table.Columns, column)
		}
		table.Indexes = []schema.Index{{Unique: true, Primary: true, Columns: table.ColumnNames()[:1+strings.Count(columns, "+")]}}
		tables = append(tables, table)
	}
	return tables
}

func TestGuesses(t *testing.T) {
	for tables, want := range map[string]string{
		"brands: id; products: id brand_id":                                               "products.brand_id>brands",
		"categories: id; statuses: id; people: id; t: id category_id status_id person_id": "t.category_id>categories t.status_id>statuses t.person_id>people",
		"OrderItem: id; Refund: id orderItemId; note: id orderitemid":                     "Refund.orderItemId>OrderItem note.orderitemid>OrderItem",
		"ps_product: id_product; ps_image: id_image id_product":                           "ps_image.id_product>ps_product",
		"wp_posts: ID; wp_comments: comment_ID comment_post_ID":                           "wp_comments.comment_post_ID>wp_posts",
		"wp_posts: ID; wp_2_posts: ID; wp_2_postmeta: meta_id post_id":                    "wp_2_postmeta.post_id>wp_2_posts",
		"users: id; roles: id; user_roles: id; user_profiles: id role_id":                 "user_profiles.role_id>roles",
		"film: film_id; film_text: film_id; stock: id film_id":                            "film_text.film_id>film stock.film_id>film",
		"language: language_id; film: film_id original_language_id":                       "film.original_language_id>language",
		"employees: emp_id; salaries: id emp_id":                                          "salaries.emp_id>employees",
		"categories: id parent_id parent_category_id":                                     "categories.parent_id>categories categories.parent_category_id>categories",
		"countries: id/bin; cities: id country_id/bin":                                    "cities.country_id>countries",
		"countries: id/bin; cities: id country_id/ci":                                     "",
		"customers: id; orders: id stripe_customer_id/bin":                                "",
		"owners: id; files: id owner_id owner_type/bin":                                   "",
		"a: entity_id; b: entity_id; c: id entity_id":                                     "",
		"order_items: id item_id paid _id id_":                                            "",
		"pairs: a+b parent_id; t: id pair_id":                                             "",
	} {
		all := tablesOf(tables)
		found := findRelations(all)
		var got []string
		for _, table := range all {
			for _, key := range found.from[table] {
				got = append(got, table.Name.Table+"."+key.Columns[0]+">"+key.Parent.Table)
			}
		}
		assert.Equal(t, want, strings.Join(got, " "), tables)
	}
}

func TestLinkTables(t *testing.T) {
	for tables, want := range map[string]bool{
		"t: film_id+store_id last_update":               true,
		"t: id film_id store_id createdAt position":     true,
		"t: film_id+store_id price":                     false,
		"t: id film_id store_id starts_at":              false,
		"t: id film_id store_id; rentals: id t_id":      false,
		"t: film_id+store_id+actor_id; actor: actor_id": false,
	} {
		all := tablesOf(tables + "; film: film_id; store: store_id")
		assert.Equal(t, want, findRelations(all).isLink(all[0]), tables)
	}
}
