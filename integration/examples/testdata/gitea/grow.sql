INSERT INTO `user` SELECT i, CONCAT('user', i), i % 3 FROM numbers WHERE i = fifth;
INSERT INTO repository SELECT i, i, 'project', i % 2 FROM numbers WHERE i = fifth;
INSERT INTO milestone SELECT i, i, 'Next' FROM numbers WHERE i = fifth;
INSERT INTO label SELECT i, i, 'bug' FROM numbers WHERE i = fifth;
INSERT INTO issue SELECT i, fifth, i, fifth, IF(i % 2, fifth, 0), CONCAT('Issue ', i), 'Text.', i % 2 FROM numbers;
INSERT INTO comment SELECT i, i - i % 2, 0, CONCAT('Comment ', i), 1700000000 + i FROM numbers;
INSERT INTO issue_label SELECT i, i, fifth FROM numbers WHERE i % 2;
INSERT INTO issue_assignees SELECT i, i, fifth FROM numbers WHERE i % 3;
