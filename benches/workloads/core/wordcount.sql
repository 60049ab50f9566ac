SELECT count(*), max(n) FROM (
  SELECT count(*) AS n FROM (SELECT unnest(string_split(line, ' ')) AS word FROM lines('text.txt')) GROUP BY word);
