package fakemysql_test

import (
	"fmt"
	"math/rand/v2"
)

// script is what the application does to both servers. Each entry is one transaction, with " ; " between statements.
// Many of them fail.
var script = []string{
	"CREATE TABLE makers (id INT PRIMARY KEY, name VARCHAR(20) NOT NULL DEFAULT 'it''s')",
	`CREATE TABLE brands (id BIGINT NOT NULL, maker_id INT, name VARCHAR(100), code VARCHAR(4), PRIMARY KEY (id), UNIQUE KEY (code),
		FOREIGN KEY (maker_id) REFERENCES makers (id) ON DELETE CASCADE ON UPDATE CASCADE)`,
	`CREATE TABLE products (id INT PRIMARY KEY, brand_id BIGINT, n INT NOT NULL DEFAULT 0, title VARCHAR(8), KEY by_n (n, title),
		CONSTRAINT of_brand FOREIGN KEY (brand_id) REFERENCES brands (id) ON DELETE SET NULL ON UPDATE CASCADE)`,
	`CREATE TABLE variants (product_id INT, size INT, stock INT DEFAULT -1, PRIMARY KEY (product_id, size),
		FOREIGN KEY (product_id) REFERENCES products (id) ON DELETE CASCADE ON UPDATE CASCADE)`,
	"CREATE TABLE orders (id INT PRIMARY KEY, product_id INT NOT NULL, FOREIGN KEY (product_id) REFERENCES products (id))",
	"CREATE TABLE tree (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES tree (id) ON DELETE CASCADE ON UPDATE CASCADE)",
	"CREATE TABLE makers (id INT PRIMARY KEY)",
	"CREATE TABLE IF NOT EXISTS makers (id INT PRIMARY KEY)",
	"CREATE TABLE bad (id INT PRIMARY KEY, m INT NOT NULL, FOREIGN KEY (m) REFERENCES makers (id) ON DELETE SET NULL)",
	"CREATE TABLE bad (id INT PRIMARY KEY, m INT, FOREIGN KEY (m) REFERENCES nothing (id))",

	"INSERT INTO makers VALUES (2, 'b'), (1, 'A') ; INSERT INTO makers (id) VALUES (3)",
	"INSERT INTO brands VALUES (10, 1, 'x_1', 'ab'), (11, 1, 'X-1', NULL), (12, 2, NULL, NULL), (-5000000000, NULL, '', 'z')",
	"INSERT INTO products (id, brand_id, title) VALUES (1, 10, 'b'), (2, 10, 'A'), (3, 12, 'a1'), (4, NULL, NULL), (5, 11, 'a_')",
	"INSERT INTO variants (size, product_id) VALUES (2, 1), (1, 1), (1, 3) ; INSERT INTO orders VALUES (1, 2)",
	"INSERT INTO tree VALUES (1, NULL), (2, 1), (3, 2), (4, 4), (5, NULL), (6, 5)",
	"INSERT INTO makers VALUES (4, 'kept?') ; INSERT INTO makers VALUES (1, 'again')",
	"INSERT INTO brands (id, code) VALUES (13, 'AB')",
	"INSERT INTO products (id, brand_id) VALUES (9, 99)",
	"INSERT IGNORE INTO products (id, brand_id) VALUES (1, 10), (6, 12), (9, 99)",
	"INSERT INTO products (id, n) VALUES (9, NULL)",
	"INSERT INTO products (id, n) VALUES (9, 3000000000)",
	"INSERT INTO products (id, title) VALUES (9, 'far too long')",
	"INSERT INTO products (id, nothing) VALUES (9, 1)",
	"INSERT INTO products VALUES (9)",
	"INSERT INTO orders (id) VALUES (9)",
	"INSERT INTO nothing VALUES (1)",

	"UPDATE products SET n = n + id * 2 - 1 WHERE id <= 5",
	"UPDATE products SET n = n WHERE id = 1",
	"UPDATE products SET n = 1, title = 'B' WHERE id = 1 ; UPDATE variants SET stock = size, size = stock + 10 WHERE product_id = 3",
	"UPDATE products SET nothing = 1",
	"UPDATE products SET n = nothing",
	"DELETE FROM products WHERE nothing IS NULL",
	"UPDATE products SET n = NULL",
	"UPDATE products SET id = id + 1",
	"UPDATE products SET id = 20 WHERE id = 2",
	"UPDATE products SET id = 21 WHERE id = 1",
	"UPDATE products SET brand_id = 99 WHERE id = 3",
	"UPDATE brands SET id = 110 WHERE id = 10 ; UPDATE makers SET id = 101 WHERE id = 1",
	"UPDATE tree SET id = 50 WHERE id = 5",
	"DELETE FROM tree WHERE id < 5",
	"DELETE FROM makers WHERE id = 2",
	"DELETE FROM products WHERE id = 2",
	"DELETE FROM products WHERE id = 77",
	"INSERT INTO products (id) VALUES (7) ; INSERT INTO variants VALUES (7, 1, NULL) ; DELETE FROM products WHERE id IN (7, 4)",

	"ALTER TABLE products ADD COLUMN a INT DEFAULT 7 FIRST, ADD COLUMN b VARCHAR(3) NOT NULL AFTER id",
	"ALTER TABLE products ADD COLUMN c BIGINT, ADD INDEX (a, c), ADD INDEX wide (brand_id, n)",
	"UPDATE products SET b = 'new', c = a WHERE id = 3",
	"ALTER TABLE products DROP COLUMN a",
	"ALTER TABLE products ADD COLUMN n INT",
	"ALTER TABLE products ADD COLUMN d INT AFTER nothing",
	"ALTER TABLE products ADD INDEX wide (n)",
	"ALTER TABLE products ADD UNIQUE (b)",
	"ALTER TABLE products DROP COLUMN nothing",
	"ALTER TABLE products DROP COLUMN brand_id",
	"TRUNCATE TABLE products",
	"DROP TABLE products",
	"DROP TABLE nothing",
	"CREATE TABLE fresh LIKE orders",
	"INSERT INTO fresh SELECT id + 1, product_id FROM orders",
	"RENAME TABLE orders TO stale, fresh TO orders",
	"RENAME TABLE orders TO fresh, stale TO makers",
	"RENAME TABLE makers TO firms",
	"TRUNCATE orders",
	"INSERT INTO orders SELECT * FROM stale",
	"DROP TABLE stale",
	"drop table if exists tree, nothing",
	"DELETE FROM firms WHERE id = 101 AND name = 'b'",
}

// chain is tables that each refer to the one before, by a different action.
var chain = []string{
	"CREATE TABLE c0 (id INT PRIMARY KEY, up INT, n INT)",
	"CREATE TABLE c1 (id INT PRIMARY KEY, up INT, n INT, FOREIGN KEY (up) REFERENCES c0 (id) ON DELETE CASCADE ON UPDATE CASCADE)",
	"CREATE TABLE c2 (id INT PRIMARY KEY, up INT, n INT, FOREIGN KEY (up) REFERENCES c1 (id) ON DELETE CASCADE ON UPDATE SET NULL)",
	"CREATE TABLE c3 (id INT PRIMARY KEY, up INT, n INT, FOREIGN KEY (up) REFERENCES c2 (id) ON DELETE SET NULL)",
}

// chainWrites returns writes to those tables, which often collide. They are the same at each call.
func chainWrites() (writes []string) {
	random := rand.New(rand.NewPCG(1, 2))
	forms := []string{
		"INSERT INTO c%d VALUES (%d, %d, 0)", "INSERT INTO c%d VALUES (%d, NULL, %d)", "INSERT IGNORE INTO c%d (id, up) VALUES (%d, %d), (%[3]d, %[2]d)",
		"UPDATE c%d SET id = %d WHERE id = %d", "UPDATE c%d SET up = %d WHERE id = %d", "UPDATE c%d SET n = n + 1 WHERE id IN (%d, %d)",
		"DELETE FROM c%d WHERE id = %d AND id <> %d",
	}
	for range 300 {
		writes = append(writes, fmt.Sprintf(forms[random.IntN(len(forms))], random.IntN(len(chain)), random.IntN(5), random.IntN(5)))
	}
	return writes
}

// queries have the shapes that Tailrace sends. DB stands for the database. Rows are compared in order after ORDER BY.
var queries = []string{
	"SELECT t.big FROM (SELECT id, id * 9223372036854775807 AS big FROM DB.products) AS t WHERE t.id < 2",
	"SELECT `t`.`id`,`t`.`title`,`t`.`id`,EXISTS(SELECT 1 FROM DB.`products` WHERE `id`=`t`.`id` AND (n > 3)) FROM DB.`products` AS `t` " +
		"WHERE (`t`.`id`>2) ORDER BY `t`.`id` LIMIT 3",
	"SELECT t.product_id, t.size FROM DB.variants AS t WHERE (t.product_id>3 OR t.product_id=3 AND t.size>1) ORDER BY t.product_id DESC,t.size DESC LIMIT 64",
	"SELECT COALESCE(MIN(t.id), 0), COALESCE(MAX(t.id), 0), COUNT(*), COUNT(title) FROM DB.products AS t",
	"SELECT COALESCE(MIN(id), 0), MAX(id), COUNT(*) FROM DB.products WHERE FALSE",
	"SELECT DISTINCT t.brand_id FROM DB.products AS t WHERE t.brand_id IN (110,11,12)",
	"SELECT p.id, b.id, b.name FROM DB.products AS p JOIN DB.brands AS b ON p.brand_id=b.id JOIN DB.firms AS f ON b.maker_id=f.id " +
		"WHERE f.id IN (101) AND p.id NOT IN (5) ORDER BY b.id, p.id",
	"SELECT p.id, v.size, v.twice FROM DB.products AS p JOIN (SELECT product_id, size, (size * 2) AS twice FROM DB.variants WHERE (size > 1)) AS v " +
		"ON p.id=v.product_id WHERE p.id IN (3,21) ORDER BY v.product_id, v.size LIMIT 100",
	"SELECT p.id, b.code FROM DB.products p LEFT JOIN DB.brands b ON b.id = p.brand_id WHERE b.code IS NULL ORDER BY 1",
	"SELECT id, title FROM DB.products ORDER BY title, id LIMIT 1, 10",
	"SELECT name FROM DB.brands WHERE name IS NOT NULL ORDER BY name",
	"SELECT id FROM DB.products WHERE title = _utf8mb4 X'61' OR title = _utf8mb4 X''",
	"SELECT id, brand_id > 11 AND n > 3, brand_id > 11 OR n > 3, NOT brand_id, n IN (1, NULL), brand_id <=> NULL, n BETWEEN 3 AND 5, -n % 4 FROM DB.products",
	"SELECT size FROM DB.variants WHERE (product_id, size) IN ((21, 1), (3, 11)) OR (product_id, size) > (21, 1)",
	"SELECT (n > 3), (title), NULL FROM DB.products WHERE (n > 3) IS NULL LIMIT 0",
	"SELECT 1 FROM DB.orders LIMIT 1",
	"SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES WHERE TABLE_SCHEMA = 'DB' AND TABLE_TYPE IN ('BASE TABLE', 'SYSTEM VERSIONED')",
	"SELECT /*+ SET_VAR(information_schema_stats_expiry = 0) */ TABLE_ROWS FROM information_schema.TABLES WHERE TABLE_SCHEMA = 'DB' AND TABLE_NAME = 'orders'",
	"SELECT TABLE_NAME, TABLE_TYPE, ENGINE, 1 /*!80030 AND @@show_gipk_in_create_table_and_information_schema */ " +
		"FROM information_schema.TABLES WHERE TABLE_SCHEMA = 'DB'",
	`SELECT COLUMN_NAME, DATA_TYPE, COLUMN_TYPE, IS_NULLABLE, CHARACTER_MAXIMUM_LENGTH, CHARACTER_OCTET_LENGTH, NUMERIC_PRECISION, NUMERIC_SCALE,
		DATETIME_PRECISION, CHARACTER_SET_NAME, COLLATION_NAME, GENERATION_EXPRESSION, EXTRA, SRS_ID FROM information_schema.COLUMNS
		WHERE TABLE_SCHEMA = 'DB' AND TABLE_NAME = 'products' ORDER BY ORDINAL_POSITION`,
	"SELECT TABLE_NAME, CONSTRAINT_NAME, ORDINAL_POSITION, COLUMN_NAME, REFERENCED_TABLE_NAME FROM information_schema.KEY_COLUMN_USAGE WHERE TABLE_SCHEMA = 'DB'",
	"SELECT TABLE_NAME, INDEX_NAME, SEQ_IN_INDEX, COLUMN_NAME, NON_UNIQUE, INDEX_TYPE, COLLATION FROM information_schema.STATISTICS WHERE TABLE_SCHEMA = 'DB'",
	"SELECT ID, CHARACTER_SET_NAME FROM information_schema.COLLATIONS WHERE ID = 255 /*M!101001 UNION SELECT 1, 2 */",
	`SHOW GLOBAL VARIABLES WHERE Variable_name IN ('log_bin', 'binlog_format', 'binlog_row_image', 'gtid_mode', 'binlog_order_commits',
		'binlog_expire_logs_seconds', 'binlog_expire_logs_auto_purge', 'expire_logs_days', 'log_replica_updates', 'read_only', 'wsrep_on')`,
	"SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'",
	"SHOW REPLICA STATUS",
	"SELECT GTID_SUBSET('', @@global.gtid_executed), GTID_SUBSET('aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa:1-3', @@global.gtid_executed)",
	"SELECT GET_LOCK('a', 0), GET_LOCK('a', 0), UNIX_TIMESTAMP() > 0",
	"SET NAMES utf8mb4, time_zone='+00:00', sql_mode='ALLOW_INVALID_DATES', autocommit=1, wait_timeout=600, sql_select_limit=18446744073709551615",
	"DO 0",
}

var badQueries = []string{
	"SELECT * FROM nothing LIMIT 0",
	"SELECT t.a FROM products AS t",
	"SELECT id FROM products, brands",
	"SELECT id * 9223372036854775807 FROM products",
	"SELECT t.big FROM (SELECT id, id * 9223372036854775807 AS big FROM products) AS t WHERE t.id > 1",
	"SHOW CREATE TABLE nothing",
}
