SELECT count(*), max(spent) FROM (
  SELECT sum(item.quantity * item.cents * if(u.member, 90, 100)) AS spent
  FROM (SELECT "user" AS u, unnest(items) AS item FROM read_json('events.jsonl')
        WHERE type = 'purchase' AND NOT list_contains(tags, 'help'))
  GROUP BY u.region, item.sku);
