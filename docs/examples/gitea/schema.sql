-- The tables of Gitea that an issue search reads, with only the columns that matter here.
-- Like the real ones, they have no foreign keys, and hold 0 where a row refers to nothing.

CREATE TABLE `user` (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  name VARCHAR(255) NOT NULL UNIQUE,
  visibility INT NOT NULL DEFAULT 0 -- 0 is public
);

CREATE TABLE repository (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  owner_id BIGINT NOT NULL,
  name VARCHAR(255) NOT NULL,
  is_private BOOL NOT NULL DEFAULT 0,
  UNIQUE KEY (owner_id, name)
);

CREATE TABLE milestone (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  repo_id BIGINT NOT NULL,
  name VARCHAR(255) NOT NULL,
  KEY (repo_id)
);

CREATE TABLE issue (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  repo_id BIGINT NOT NULL,
  `index` BIGINT NOT NULL,
  poster_id BIGINT NOT NULL,
  milestone_id BIGINT NOT NULL DEFAULT 0,
  name VARCHAR(255) NOT NULL,
  content LONGTEXT,
  is_closed BOOL NOT NULL DEFAULT 0,
  UNIQUE KEY (repo_id, `index`),
  KEY (poster_id),
  KEY (milestone_id)
);

CREATE TABLE comment (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  issue_id BIGINT NOT NULL,
  type INT NOT NULL, -- 0 is text that someone wrote; the others are events, such as closing the issue
  content LONGTEXT,
  created_unix BIGINT NOT NULL,
  KEY (issue_id)
);

CREATE TABLE label (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  repo_id BIGINT NOT NULL,
  name VARCHAR(255) NOT NULL,
  KEY (repo_id)
);

CREATE TABLE issue_label (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  issue_id BIGINT NOT NULL,
  label_id BIGINT NOT NULL,
  UNIQUE KEY (issue_id, label_id),
  -- With this index, a renamed label finds its issues without a scan. Add it if your table lacks it.
  KEY (label_id)
);

CREATE TABLE issue_assignees (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  issue_id BIGINT NOT NULL,
  assignee_id BIGINT NOT NULL,
  KEY (issue_id),
  KEY (assignee_id)
);
