-- gh-ost's statements: a ghost table, a change log, a sentry table, and one rename.
CREATE TABLE t (id INT PRIMARY KEY, v INT);
INSERT INTO t VALUES (1, 1), (2, 2);
-- @run
create /* gh-ost */ table `{db}`.`_t_ghc` (id bigint auto_increment primary key, hint varchar(64), value varchar(4096));
create /* gh-ost */ table `{db}`.`_t_gho` like `{db}`.`t`;
alter /* gh-ost */ table `{db}`.`_t_gho` add added int not null default 9 after id;
insert /* gh-ost */ ignore into `_t_gho` (id, v) (select id, v from t lock in share mode);
UPDATE t SET v = 5 WHERE id = 1;
replace /* gh-ost */ into `_t_gho` (id, v) values (1, 5);
create /* gh-ost */ table `{db}`.`_t_del` (id int auto_increment primary key) comment='ghost-cut-over-sentry';
drop /* gh-ost */ table if exists `{db}`.`_t_del`;
rename /* gh-ost */ table `{db}`.`t` to `{db}`.`_t_del`, `{db}`.`_t_gho` to `{db}`.`t`;
INSERT INTO t VALUES (3, 3, 3);
drop /* gh-ost */ table if exists `{db}`.`_t_ghc`, `{db}`.`_t_del`;
-- @doc 1 {"added": 9, "v": 5}
-- @doc 3 {"added": 3}
