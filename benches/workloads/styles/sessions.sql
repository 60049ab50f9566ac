SELECT count(*), sum(length), sum(sections) FROM (
  SELECT max(time) - min(time) AS length, count(DISTINCT section) AS sections FROM (
    SELECT *, sum(is_new) OVER (PARTITION BY customer ORDER BY time) AS visit FROM (
      SELECT *, coalesce(time - lag(time) OVER (PARTITION BY customer ORDER BY time) > 1800, true)::INT AS is_new
      FROM clicks))
  GROUP BY customer, visit);
