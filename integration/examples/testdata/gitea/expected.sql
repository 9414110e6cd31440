SELECT id, number, title, content, repository, poster, milestone, comment_count, last_comment_unix, assignee_ids,
  IF(is_closed, 'true', 'false') AS is_closed, IF(is_public, 'true', 'false') AS is_public, IF(no_label, 'true', 'false') AS no_label,
  (SELECT CONCAT('[', COALESCE(GROUP_CONCAT(JSON_QUOTE(l.name) ORDER BY l.name, l.id), ''), ']')
    FROM issue_label x JOIN label l ON l.id = x.label_id WHERE x.issue_id = q.id) AS labels,
  (SELECT CONCAT('[', COALESCE(SUBSTRING_INDEX(GROUP_CONCAT(JSON_QUOTE(c.content) ORDER BY c.created_unix DESC, c.id), ',', 3), ''), ']')
    FROM comment c WHERE c.issue_id = q.id AND c.type = 0) AS latest_comments
FROM ({sql}) q
