SELECT count(*), sum(n) FILTER (a = 'home' AND b = 'guest'), sum(n) FILTER (a = 'idle' AND b = 'segment-7'), sum(n) FROM (
  SELECT coalesce(section, 'idle') AS a, coalesce(segment, 'guest') AS b, count(*) AS n
  FROM clicks FULL JOIN customers USING (customer) GROUP BY ALL);
