INSERT INTO `user` VALUES (1, 'harbour', 0), (2, 'ines', 0), (3, 'tomas', 0);
INSERT INTO repository VALUES (1, 1, 'ferry', 0), (2, 2, 'notes', 1);
INSERT INTO milestone VALUES (1, 1, 'Spring release');

INSERT INTO issue VALUES
  (1, 1, 1, 2, 1, 'Timetable shows yesterday', 'It happens after midnight.', 0),
  (2, 1, 2, 3, 0, 'Add a dark theme', NULL, 0),
  (3, 2, 1, 2, 0, 'Renew the certificate', 'It expires in June.', 1);

INSERT INTO comment VALUES
  (1, 1, 0, 'Which time zone are you in?', 1714550400),
  (2, 1, 0, 'Lisbon.', 1714554000),
  (3, 3, 2, NULL, 1714640400);

INSERT INTO label VALUES (1, 1, 'bug'), (2, 1, 'urgent');
INSERT INTO issue_label VALUES (1, 1, 1), (2, 1, 2);
INSERT INTO issue_assignees VALUES (1, 1, 3);
