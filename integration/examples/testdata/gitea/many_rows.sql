INSERT INTO repository VALUES (2, 1, 'restored', 0), (3, 1, 'empty', 0);
UPDATE comment SET issue_id = 2 WHERE issue_id = 1;
DELETE l, x FROM label l JOIN issue_label x ON x.label_id = l.id;
TRUNCATE issue_assignees;
UPDATE `user` SET name = UPPER(name), visibility = 0;
