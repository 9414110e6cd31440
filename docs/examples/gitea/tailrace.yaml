# The issues of a Gitea server: one SELECT, with two embeds beside it.
source:
  url: ${MYSQL_URL}
target:
  url: ${SEARCH_URL}

indexes:
  issues:
    id: [id]
    sql: |
      WITH discussion AS (
        SELECT issue_id, COUNT(*) AS comments, MAX(created_unix) AS last_comment_unix
        FROM comment WHERE type = 0 GROUP BY issue_id
      )
      SELECT issue.id, issue.`index` AS number, issue.name AS title, issue.content, issue.is_closed,
        CONCAT(owner.name, '/', repo.name) AS repository,
        NOT repo.is_private AND owner.visibility = 0 AS is_public,
        COALESCE(poster.name, 'Ghost') AS poster,
        milestone.name AS milestone,
        COALESCE(discussion.comments, 0) AS comment_count,
        discussion.last_comment_unix,
        NOT EXISTS (SELECT 1 FROM issue_label l WHERE l.issue_id = issue.id) AS no_label,
        (SELECT JSON_ARRAYAGG(a.assignee_id) FROM issue_assignees a WHERE a.issue_id = issue.id) AS assignee_ids
      FROM issue
        JOIN repository repo ON repo.id = issue.repo_id
        JOIN `user` owner ON owner.id = repo.owner_id
        LEFT JOIN `user` poster ON poster.id = issue.poster_id
        LEFT JOIN milestone ON milestone.id = issue.milestone_id
        LEFT JOIN discussion ON discussion.issue_id = issue.id
    embed:
      labels:
        table: label
        through: issue_label
        join: issue_label.issue_id = issue.id AND label.id = issue_label.label_id
        many: true
        order: label.name
        value: name
      latest_comments:
        table: comment
        join: comment.issue_id = issue.id
        where: type = 0
        many: true
        order: created_unix DESC
        limit: 3
        value: content
    mapping:
      is_closed: {type: boolean}
      is_public: {type: boolean}
      no_label: {type: boolean}
      assignee_ids: {type: long}
      labels: {type: keyword}
